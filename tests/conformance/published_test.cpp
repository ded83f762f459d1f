// Public data sets with results from textbooks and from other libraries.
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

using nlohmann::json;

std::vector<double> flattened(const json& rows) {
  std::vector<double> values;
  for (const json& row : rows) values.insert(values.end(), row.begin(), row.end());
  return values;
}

class RealData : public Conformance {
 protected:
  Model fit_batch(const TableBatch& table, const FitOptions& options) {
    return fit(table.x(), table.labels(), options, execution());
  }

  Evaluation evaluate(const Model& model, const TableBatch& table, const json& loss = {}) {
    Evaluation evaluation(model.classes(), {.execution = execution()});
    const Scorer scorer =
        loss.is_null()
            ? Scorer(model, execution())
            : Scorer(model, {model.classes(), model.classes(), flattened(loss)}, execution());
    evaluation.add(table.labels(), scorer.predict(table.x(), {.log_proba = true}));
    return evaluation;
  }

  double training_errors(const char* file, const char* label, const FitOptions& options) {
    const TableBatch table = read_table(project_file("datasets") / file, {.label = label});
    return evaluate(fit_batch(table, options), table).errors();
  }
};

TEST_F(RealData, Iris) {
  EXPECT_EQ(training_errors("iris.csv", "species", {.model = ModelKind::lda}), 3);          // 0.98
  EXPECT_EQ(training_errors("iris.csv", "species", {.model = ModelKind::gaussian_nb}), 6);  // 0.96
  EXPECT_EQ(training_errors("iris.csv", "species", {.model = ModelKind::qda}), 3);
}

class Published : public RealData, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    if (IsSkipped()) return;
    const auto root = published_folder();
    if (!root) GTEST_SKIP() << "skipped: BATCHBAYES_PUBLISHED_DATA is not set";
    folder = *root / GetParam();
    checks = json::parse(std::ifstream(*root / "expected.json"))["datasets"][GetParam()]["checks"];
  }

  TableBatch read(const char* part, const json& check) const {
    ReadOptions options{.model = check["model"] == "categorical_nb" ? ModelKind::categorical_nb
                                                                    : ModelKind::qda};
    if (check.value("features", json("all")) != "all") options.features = check["features"];
    if (std::filesystem::exists(folder / "train.csv"))
      return read_table(folder / (std::string(part) + ".csv"), options);
    TableReader reader({folder / (std::string(part) + ".svm")}, {.label = "label"},
                       TableReader({folder / "train.svm"}, {}).schema());
    TableBatch batch;
    reader.read(batch, 10'000);
    return batch;
  }

  static FitOptions options_for(const json& check, ModelKind model) {
    return {.model = model,
            .priors = check.value("priors", std::vector<double>()),
            .divisor = parse_divisor(check.value("divisor", "mle")),
            .alpha = check["model"] == "rda" ? 1 : check.value("alpha", 1.0)};
  }

  void expect_counts(const json& check, const FitOptions& options) {
    const Model model = fit_batch(read("train", check), options);
    for (const std::string part : {"train", "test"}) {
      if (!check.contains(part + "_errors")) continue;
      const Evaluation evaluation =
          evaluate(model, read(part.c_str(), check), check.value("loss", json()));
      if (const char* key = part == "test" ? "test_auc_of_log_odds" : "auc"; check.contains(key)) {
        EXPECT_NEAR(evaluation.auc(), check[key].get<double>(), 1e-9);
      }
      EXPECT_EQ(evaluation.errors(), check[part + "_errors"].get<double>()) << part;
      if (!check.contains(part + "_confusion")) continue;
      EXPECT_THAT(
          flattened(check[part + "_confusion"]),
          testing::ElementsAreArray(evaluation.confusion().data(), evaluation.confusion().size()));
    }
    if (check.contains("log_likelihood")) expect_coefficients(check, model);
    if (check.contains("covariance_rank")) {
      EXPECT_EQ(model.feature_count() - std::ssize(model.dropped_features()),
                check["covariance_rank"]);
    }
    if (check.contains("first_test_posteriors")) {
      const TableBatch test = read("test", check);
      EXPECT_TRUE(all_close(score_all(model, test.x().slice(0, 5)).proba,
                            flattened(check["first_test_posteriors"]), 1e-9));
    }
  }

  void expect_pooling_curve(const json& check) {
    // Every tenth of the way on the harness, which still takes in the best value.
    const std::size_t step = target().emulated ? 5 : 1;
    for (std::size_t i = 0; i < check["alpha"].size(); i += step) {
      FitOptions options = options_for(check, ModelKind::qda);
      options.pooling = 1 - check["alpha"][i].get<double>();
      expect_counts({{"model", "rda"},
                     {"train_errors", check["train_errors"][i]},
                     {"test_errors", check["test_errors"][i]}},
                    options);
    }
  }

  static void expect_coefficients(const json& check, const Model& model) {
    const double rows =
        std::accumulate(model.class_weights().begin(), model.class_weights().end(), 0.0);
    EXPECT_NEAR(-rows * model.convergence().value().log_loss, check["log_likelihood"].get<double>(),
                1e-6);
    if (!check.contains("coefficients")) return;
    LinearCoefficients linear = model.linear_coefficients();
    linear.coefficients.insert(linear.coefficients.begin(), linear.intercept.at(0));
    linear.coefficient_errors.insert(linear.coefficient_errors.begin(),
                                     linear.intercept_errors.at(0));
    EXPECT_TRUE(
        all_close(linear.coefficients, check["coefficients"].get<std::vector<double>>(), 1e-7));
    EXPECT_TRUE(all_close(linear.coefficient_errors,
                          check["standard_errors"].get<std::vector<double>>(), 1e-7));
  }

  void expect_each_rank(const json& check) {
    for (std::size_t i = 0; i < check["dimension"].size(); ++i) {
      FitOptions options = options_for(check, ModelKind::lda);
      options.components = check["dimension"][i];
      expect_counts({{"model", "lda"},
                     {"train_errors", check["train_errors"][i]},
                     {"test_errors", check["test_errors"][i]}},
                    options);
    }
  }

  void expect_centroids(const json& check) {
    FitOptions options = options_for(check, ModelKind::gaussian_nb);
    options.pooling = 1;
    options.centroid_shrinkage = check["delta"].get<double>();
    EXPECT_EQ(fit_batch(read("train", check), options).selected_features().size(),
              check["genes_kept"].get<std::size_t>());
    if (check["distance_scale"] == "s_j+s_0") expect_counts(check, options);
  }

  void expect_moments(const json& check) {
    const Model model = fit_batch(read("train", check), options_for(check, ModelKind::qda));
    EXPECT_TRUE(all_close(model.means(), flattened(check["means"]), 1e-9));
    for (Index k = 0; k < model.class_count(); ++k) {
      EXPECT_EQ(model.class_weights()[k], check["counts"][k]);
      EXPECT_TRUE(all_close(model.covariance(k), flattened(check["covariances"][k]), 1e-9));
    }
  }

  /// Returns false for a check of what the library does not offer.
  bool run(const json& check) {
    std::string model = check["model"];
    if (check.value("missing", "skipped") != "skipped") return false;
    if (model == "qda" || model == "lda" || model == "logistic" ||
        (model.ends_with("_nb") && model != "gaussian_nb")) {
      std::replace(model.begin(), model.end(), '_', '-');
      expect_counts(check, options_for(check, parse_model_kind(model)));
    } else if (model == "reduced_rank_lda") {
      expect_each_rank(check);
    } else if (model == "gaussian_nb" || model == "diagonal_lda") {
      FitOptions options = options_for(check, ModelKind::gaussian_nb);
      options.pooling = model == "diagonal_lda" ? 1 : 0;
      expect_counts(check, options);
    } else if (model == "nearest_shrunken_centroids") {
      expect_centroids(check);
    } else if (model == "rda") {
      expect_pooling_curve(check);
    } else if (model == "class_moments") {
      expect_moments(check);
    } else {
      return false;
    }
    return true;
  }

  std::filesystem::path folder;
  json checks;
};

TEST_P(Published, ResultsComeOutExactly) {
  int count = 0;
  for (const json& check : checks) {
    SCOPED_TRACE(check.dump().substr(0, 200));
    count += run(check) ? 1 : 0;
  }
  EXPECT_GE(count, 2);
}

INSTANTIATE_TEST_SUITE_P(All, Published,
                         testing::Values("pokemon", "vowel", "srbct", "default", "smarket",
                                         "saheart", "house_votes", "sms_spam"),
                         [](const auto& parameter) { return parameter.param; });

}  // namespace
}  // namespace batchbayes::test
