#include <fmt/core.h>

#include "io/report/sections.hpp"

namespace batchbayes::detail {
namespace {

// The page has no script, and its policy would stop one and any request.
constexpr std::string_view head = R"(<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body{font:14px/1.4 system-ui,sans-serif;color:#111827;background:#fff;max-width:1180px;margin:24px auto;padding:0 20px}
h1{font-size:22px;margin:0}h2{font-size:16px;margin:0}p{color:#4b5563;margin:2px 0 10px;overflow-wrap:anywhere}
dl{display:flex;flex-wrap:wrap;gap:8px 36px;margin:16px 0 24px}dt{color:#4b5563}dd{margin:0;font-size:22px}
main{display:grid;grid-template-columns:repeat(auto-fill,minmax(340px,1fr));gap:28px}
section{min-width:0;overflow-x:auto}.wide{grid-column:1/-1}svg{width:100%;font-size:11px;fill:#374151}
.map{border:1px solid #9ca3af;box-sizing:border-box}ul{list-style:none;margin:0;padding:0 0 0 48px;font-size:12px}
li{display:inline-block;margin-right:12px;overflow-wrap:anywhere}i{display:inline-block;width:10px;height:10px;margin-right:4px}
table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums}td,th{padding:3px 7px;text-align:right}
th{font-weight:600}th:first-child{text-align:left}tr{border-bottom:1px solid #e5e7eb}.zero{color:#9ca3af}
.matrix td{min-width:30px}summary{margin:8px 0;cursor:pointer}
</style>
)";

}  // namespace

std::string page_head(std::string_view title) {
  return fmt::format("{}<title>batchbayes {}</title>\n", head, title);
}

std::string section(std::string_view title, std::string_view note, std::string_view body,
                    bool wide) {
  return fmt::format("<section{}><h2>{}</h2><p>{}</p>{}</section>\n", wide ? " class=wide" : "",
                     title, note, body);
}

}  // namespace batchbayes::detail
