#include "tickwire/base/report.h"

#include <absl/strings/str_format.h>

#include <cstdio>
#include <exception>

namespace tickwire {

void report_to_stderr(const absl::Status& fault) {
  absl::FPrintF(stderr, "tickwire: %s\n", fault.message());
}

void report_safely(const Reporter& reporter, const absl::Status& fault) {
  try {
    reporter(fault);
  } catch (...) {
    report_to_stderr(fault);
    report_to_stderr(current_exception_status("the reporter"));
  }
}

absl::Status current_exception_status(std::string_view where) {
  std::string what = "an exception that is not a std::exception";
  try {
    throw;
  } catch (const std::exception& error) {
    what = quote(error.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): `what` already describes this case.
  }
  return absl::InternalError(std::string(where) + " threw " + what);
}

}  // namespace tickwire
