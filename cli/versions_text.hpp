#pragma once

#include <batchbayes/execution.hpp>

#include "printing.hpp"

namespace batchbayes::cli {

inline std::string versions_text(const Devices& devices) {
  std::string text;
  for (const auto& [name, version] : devices.versions)
    text.append(text.empty() ? "" : "; ").append(name).append(" ").append(version);
  return text;
}

inline Json versions_json(const Devices& devices) {
  Json json = Json::object();
  for (const auto& [name, version] : devices.versions) json[name] = version;
  return json;
}

}  // namespace batchbayes::cli
