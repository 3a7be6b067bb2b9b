#include "tickwire/observe/admin.h"

#include <absl/strings/numbers.h>

#include "observe/inspection.h"
#include "observe/inspector_page.h"
#include "observe/metrics.h"
#include "observe/port.h"
#include "observe/router.h"

namespace tickwire {
namespace observe {
namespace {

constexpr const char* kJsonType = "application/json";
constexpr double kLongestTraceSeconds = 60;

absl::StatusOr<AdminReply> as_json(absl::StatusOr<std::string> text) {
  if (!text.ok()) return text.status();
  return AdminReply{*std::move(text), kJsonType};
}

class AdminPort final : public Admin {
 public:
  AdminPort(std::unique_ptr<Lookout> lookout, Access access)
      : lookout_(std::move(lookout)), router_(std::move(access), kInspectorPage) {
    const auto add = [this](const char* path, auto answer) {
      router_.add(path, std::bind_front(answer, this), AdminAccess::guarded);
    };
    add("/metrics", &AdminPort::metrics);
    add("/trace", &AdminPort::trace);
    add("/trace/overrun", &AdminPort::overrun);
    add("/api/overview", &AdminPort::inspect<&Inspection::overview>);
    add("/api/room", &AdminPort::inspect<&Inspection::room>);
    add("/api/entity", &AdminPort::inspect<&Inspection::entity>);
  }
  AdminPort(const AdminPort&) = delete;
  AdminPort& operator=(const AdminPort&) = delete;
  ~AdminPort() override { traces_.stop(); }

  absl::Status listen(const Address& address) {
    auto port = Port::open(address, std::bind_front(&Router::respond, &router_));
    if (!port.ok()) return port.status();
    port_ = *std::move(port);
    return absl::OkStatus();
  }

  [[nodiscard]] Address address() const override { return port_->address(); }

  void route(std::string path, Handler handler, AdminAccess access) override {
    if (!path.starts_with('/') || !handler) {
      throw UsageError("route " + quote(path) + " needs a handler, and a path that begins with /");
    }
    router_.add(std::move(path), std::move(handler), access);
  }

 private:
  absl::StatusOr<AdminReply> metrics(const AdminRequest& /*request*/) {
    const auto hub = lookout_->hub();
    if (!hub.ok()) return hub.status();
    return AdminReply{metrics_text(**hub, lookout_->figures(**hub)),
                      "text/plain; version=0.0.4; charset=utf-8"};
  }

  absl::StatusOr<AdminReply> trace(const AdminRequest& request) {
    double seconds = 1;
    const auto given = request.query.find("seconds");
    if (given != request.query.end() && !(absl::SimpleAtod(given->second, &seconds) &&
                                          seconds > 0 && seconds <= kLongestTraceSeconds)) {
      return absl::InvalidArgumentError("seconds is " + quote(given->second) +
                                        ": give a number above 0 and up to 60");
    }
    return as_json(traces_.record(from_seconds(seconds)));
  }

  absl::StatusOr<AdminReply> overrun(const AdminRequest& /*request*/) {
    if (const auto last = traces_.last_overrun()) return as_json(trace_json(last->around));
    return absl::NotFoundError("no tick has overrun since the admin port opened");
  }

  template <auto Read>
  absl::StatusOr<AdminReply> inspect(const AdminRequest& request) {
    const auto hub = lookout_->hub();
    if (!hub.ok()) return hub.status();
    return as_json((inspection_.*Read)(**hub, request));
  }

  const std::unique_ptr<Lookout> lookout_;
  TraceDesk traces_{lookout_->meters(), lookout_->alarm()};
  Inspection inspection_{*lookout_, traces_};
  Router router_;
  /// Last, since its threads use all the rest.
  std::unique_ptr<Port> port_;
};

}  // namespace
}  // namespace observe

absl::StatusOr<std::unique_ptr<Admin>> Admin::start(Server& server, const AdminOptions& options) {
  const absl::StatusOr<Address> address = resolve(options.listen);
  if (!address.ok()) {
    return absl::Status(address.status().code(),
                        absl::StrCat("the admin port's address: ", address.status().message()));
  }
  absl::StatusOr<observe::Access> access = observe::Access::create(*address, options.token);
  if (!access.ok()) return access.status();
  absl::StatusOr<std::unique_ptr<observe::Lookout>> lookout = observe::Lookout::attach(server);
  if (!lookout.ok()) return lookout.status();
  try {
    auto admin = std::make_unique<observe::AdminPort>(*std::move(lookout), *std::move(access));
    if (absl::Status status = admin->listen(*address); !status.ok()) return status;
    return std::unique_ptr<Admin>(std::move(admin));
  } catch (...) {
    return current_exception_status("starting the admin port");
  }
}

}  // namespace tickwire
