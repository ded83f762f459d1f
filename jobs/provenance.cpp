#include "jobs/provenance.hpp"

#include <algorithm>
#include <numeric>

#include <batchbayes/data_files.hpp>

#include "core/base/say.hpp"
#include "io/files/text.hpp"

namespace batchbayes::jobs {
namespace {

std::string name_of(const Provenance& one) {
  return one.inputs.empty() ? "a table" : one.inputs[0].name;
}

/// Shards divide the same rows only if this is the same.
std::string inputs_of(const Provenance& one) {
  std::string all;
  for (const Provenance::Input& input : one.inputs) all.append(input.fingerprint).append(" ");
  return all;
}

void check_alike(const std::vector<Provenance>& all, const WarningHandler& on_warning) {
  const auto compare = [&](std::string_view option, auto value_of) {
    const auto other = std::ranges::find_if(all, [&](const Provenance& one) {
      return detail::folded_name(value_of(one)) != detail::folded_name(value_of(all[0]));
    });
    if (other == all.end()) return;
    const auto shown = [&](const Provenance& one) {
      return value_of(one).empty() ? "none" : fmt::format("'{}'", value_of(one));
    };
    warn(on_warning, say("the statistics may not belong together: [[{}]] was {} for {}, and {} for "
                         "{}; gather them alike",
                         option, shown(all[0]), name_of(all[0]), shown(*other), name_of(*other)));
  };
  compare("label", [](const Provenance& one) { return one.label; });
  compare("weight", [](const Provenance& one) { return one.weight; });
  compare("missing", [](const Provenance& one) {
    return fmt::to_string(fmt::join(std::set(one.missing.begin(), one.missing.end()), ","));
  });
  const auto from_zero = std::ranges::find(all, 0, &Provenance::index_base);
  const auto from_one = std::ranges::find(all, 1, &Provenance::index_base);
  if (from_zero != all.end() && from_one != all.end())
    throw DataError(
        say("the indices of {} count from 0 and those of {} from 1, so their statistics call one "
            "feature by two names; give the files themselves to one job",
            name_of(*from_zero), name_of(*from_one)));
}

/// Shard I of N has the parts whose number leaves I when divided by N.
bool share_rows(const Provenance& a, const Provenance& b) {
  return (a.shard - b.shard) % std::gcd(a.shards, b.shards) == 0 || inputs_of(a) != inputs_of(b);
}

void check_disjoint(const std::vector<Provenance>& all, const WarningHandler& on_warning) {
  std::map<std::string, std::vector<const Provenance*>> readers_of;
  for (const Provenance& one : all) {
    for (const auto& [name, fingerprint] : one.inputs) {
      std::vector<const Provenance*>& readers = readers_of[fingerprint];
      const auto overlaps = [&](const Provenance* earlier) {
        return earlier != &one && share_rows(*earlier, one);
      };
      if (!fingerprint.empty() && std::ranges::any_of(readers, overlaps))
        return warn(on_warning, say("the inputs overlap, so rows of {} count twice; give each file "
                                    "and each [[shard]] once",
                                    name));
      readers.push_back(&one);
    }
  }
}

void check_complete(const std::vector<Provenance>& all, const WarningHandler& on_warning) {
  std::map<std::string, std::vector<const Provenance*>> shards_of;
  for (const Provenance& one : all) shards_of[inputs_of(one)].push_back(&one);
  for (const auto& [inputs, shards] : shards_of) {
    const Index count = (*std::ranges::max_element(shards, {}, &Provenance::shards))->shards;
    for (Index part = 0; part < count; ++part) {
      if (std::ranges::any_of(
              shards, [&](const Provenance* one) { return part % one->shards == one->shard; }))
        continue;
      return warn(on_warning, say("the statistics of {} lack [[shard={}/{}]], so its rows are left "
                                  "out; gather that too",
                                  name_of(*shards[0]), part, count));
    }
  }
}

}  // namespace

Provenance provenance_of(const Request& request, const TableReader& reader) {
  const ReadOptions& read = reader.options();
  const Shard shard = request.write.folder.shard;
  Provenance made{{},          read.label, read.weight, read.csv.missing, reader.known_index_base(),
                  shard.index, shard.count};
  for (const std::filesystem::path& file : request.data.files)
    made.inputs.push_back(
        {file.filename(), can_be_read_twice(file) ? fingerprint_of_sample(file) : ""});
  return made;
}

void check_provenance(const std::vector<Provenance>& all, bool complete,
                      const WarningHandler& on_warning) {
  check_alike(all, on_warning);
  check_disjoint(all, on_warning);
  if (complete) check_complete(all, on_warning);
}

}  // namespace batchbayes::jobs
