// Times each case at three sizes, and prints one line of JSON. A word selects the cases with it.

#include <iostream>
#include <nlohmann/json.hpp>

#include "stand.h"

int main(int count, char** arguments) {
  const std::string_view word = count > 1 ? arguments[1] : "";
  const auto nanoseconds = [](tickwire::Duration span) { return 1e9 * tickwire::to_seconds(span); };
  auto rows = nlohmann::json::array();
  bool failed = false;
  std::vector<sweep::Case> all;
  for (const auto some : sweep::cases()) all.insert(all.end(), some.begin(), some.end());
  for (const sweep::Case& each : all) {
    if (std::string_view(each.name).find(word) == std::string_view::npos) continue;
    for (const int size : {each.least, 10 * each.least, 100 * each.least}) {
      try {
        const sweep::Cost cost = each.run(size);
        rows.push_back({{"name", each.name},
                        {"unit", each.unit},
                        {"size", size},
                        {"job", cost.job},
                        {"peak_mb", static_cast<double>(cost.peak_bytes) / 1e6},
                        {"server_ns", nanoseconds(cost.server) / cost.job},
                        {"client_ns", nanoseconds(cost.clients) / cost.job},
                        {"bytes", static_cast<double>(cost.bytes) / cost.job},
                        {"settle", cost.ticks_to_settle}});
      } catch (const std::exception& fault) {
        std::cerr << each.name << " at " << size << ": " << fault.what() << '\n';
        failed = true;
      }
    }
  }
  std::cout << rows << '\n';
  return failed ? 1 : 0;
}
