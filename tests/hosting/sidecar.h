#pragma once

#include <gtest/gtest.h>
#include <httplib.h>

#include <condition_variable>
#include <fstream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

namespace tickwire::stand_in {

using Json = nlohmann::json;
using namespace std::chrono_literals;

/// The SDK's published description of its REST interface, from `TICKWIRE_DATA`.
class Swagger {
 public:
  Swagger() {
    const char* const folder = std::getenv("TICKWIRE_DATA");
    for (const char* name : {"/agones-sdk.swagger.json", "/agones-beta.swagger.json"}) {
      std::ifstream file(std::string(folder != nullptr ? folder : "") + name);
      if (file) all_.merge_patch(Json::parse(file));
    }
  }

  [[nodiscard]] bool found() const { return !all_.is_null(); }

  /// What is wrong with a request. Empty if nothing is.
  [[nodiscard]] std::string fault_in(const httplib::Request& request) const {
    const Json* const operation = find(request.method, request.path);
    if (operation == nullptr) return "no such operation";
    for (const Json& parameter : operation->value("parameters", Json::array())) {
      if (parameter["in"] != "body") continue;
      if (Json(request.get_header_value("Content-Type")) != all_["consumes"][0]) return "not JSON";
      return fault_in(Json::parse(request.body, nullptr, false), parameter["schema"]);
    }
    return request.body.empty() ? "" : "a body where none belongs";
  }

  /// The same for an answer, so that the stand-in cannot drift from the real sidecar's form.
  [[nodiscard]] std::string fault_in_answer(const httplib::Request& to, const Json& answer) const {
    return fault_in(answer, find(to.method, to.path)->at("responses")["200"]["schema"]);
  }

 private:
  [[nodiscard]] const Json* find(std::string method, const std::string& path) const {
    for (char& letter : method) letter = static_cast<char>(std::tolower(letter));
    for (const auto& item : all_["paths"].items()) {
      const std::size_t variable = item.key().find('{');
      const bool matches =
          item.key().ends_with('}')
              ? path.starts_with(item.key().substr(0, variable)) && path.rfind('/') + 1 == variable
              : path == item.key();
      if (matches && item.value().contains(method)) return &item.value()[method];
    }
    return nullptr;
  }

  // `required` is not checked: the one use of it on these paths names the body itself.
  [[nodiscard]] std::string fault_in(const Json& value, const Json& schema) const {
    if (schema.contains("$ref")) {
      return fault_in(value, all_[Json::json_pointer(schema["$ref"].get<std::string>().substr(1))]);
    }
    const std::string type = value.is_number_integer() ? "integer" : value.type_name();
    if (Json(type) != schema["type"]) return type + " in place of " + schema["type"].dump();
    if (schema.value("format", "") == "int64" &&
        value.get<std::string>().find_first_not_of("-0123456789") != std::string::npos) {
      return "no int64";
    }
    if (!value.is_structured()) return "";
    for (const auto& item : value.items()) {
      const Json wanted =
          value.is_array() ? schema["items"]
                           : schema.value("properties", Json::object())
                                 .value(item.key(), schema.value("additionalProperties", Json()));
      const std::string fault = wanted.is_null() ? "unknown" : fault_in(item.value(), wanted);
      if (!fault.empty()) return item.key() + ": " + fault;
    }
    return "";
  }

  Json all_;
};

/// Plays the Agones sidecar on a free port of loopback, and fails the test for a faulty request.
class Sidecar {
 public:
  /// It holds the port, but refuses connections until `start`.
  Sidecar() {
    sockaddr_in name{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof name;
    share_port(placeholder_);
    EXPECT_EQ(::bind(placeholder_, reinterpret_cast<sockaddr*>(&name), length), 0);
    ::getsockname(placeholder_, reinterpret_cast<sockaddr*>(&name), &length);
    port = ntohs(name.sin_port);
  }

  ~Sidecar() {
    stop();
    ::close(placeholder_);
  }

  void start() {
    change([&] { up_ = true; });
    http_ = std::make_unique<httplib::Server>();
    http_->set_socket_options(share_port);
    const auto handler = [this](const httplib::Request& request, httplib::Response& response) {
      answer(request, response);
    };
    http_->Get(".*", handler).Post(".*", handler).Put(".*", handler).Patch(".*", handler);
    ASSERT_TRUE(http_->bind_to_port("127.0.0.1", port));
    thread_ = std::thread([this] { http_->listen_after_bind(); });
    while (!http_->is_running()) std::this_thread::sleep_for(1ms);
    // cpp-httplib builds some tables at their first use, under a guard that TSan cannot see.
    httplib::Client("127.0.0.1", port).Options("/");
  }

  void stop() {
    if (!thread_.joinable()) return;
    change([&] { up_ = false; });
    http_->stop();
    thread_.join();
  }

  /// Runs `edit` under the lock, and then tells the watchers.
  void change(const std::function<void()>& edit) {
    const std::scoped_lock lock(mutex_);
    edit();
    changed_.notify_all();
  }

  [[nodiscard]] Json status() {
    const std::scoped_lock lock(mutex_);
    return record["status"];
  }

  [[nodiscard]] int requests(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    return requests_[path];
  }

  const Swagger swagger;
  std::uint16_t port = 0;

  // For `change`.
  int failures_to_come = 0;
  std::string refused_path;
  Json record = Json::parse(R"({
      "object_meta": {"name": "arena-1", "labels": {"agones.dev/fleet": "arena"}},
      "status": {"state": "Scheduled", "address": "192.0.2.1",
                 "ports": [{"name": "game", "port": 7042}],
                 "counters": {"rooms": {"count": "0", "capacity": "2"},
                              "players": {"count": "0", "capacity": "8"}}}})");

 private:
  static void share_port(int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  }

  void answer(const httplib::Request& request, httplib::Response& response) {
    if (swagger.found()) {
      EXPECT_EQ(swagger.fault_in(request), "") << request.path << ' ' << request.body;
    }
    const std::scoped_lock lock(mutex_);
    ++requests_[request.path];
    if (request.path == "/watch/gameserver") return stream(request, response);
    response.set_content("{}", "application/json");
    const std::string last_word = request.path.substr(request.path.rfind('/') + 1);
    const Json states = {{"ready", "Ready"}, {"allocate", "Allocated"}, {"shutdown", "Shutdown"}};
    if (request.path == refused_path) {
      response.status = 503;
    } else if (request.method == "PATCH") {
      response.status = set_counter(last_word, Json::parse(request.body).at("count"));
    } else if (states.contains(last_word) && failures_to_come > 0) {
      --failures_to_come;
      response.status = 503;
    } else if (states.contains(last_word)) {
      record["status"]["state"] = states[last_word];
    }
    changed_.notify_all();
  }

  int set_counter(const std::string& name, const std::string& count) {
    Json& counters = record["status"]["counters"];
    if (!counters.contains(name)) return 404;
    if (std::stoll(count) > std::stoll(counters[name]["capacity"].get<std::string>())) return 400;
    counters[name]["count"] = count;
    return 200;
  }

  void stream(const httplib::Request& request, httplib::Response& response) {
    response.set_chunked_content_provider(
        "application/json",
        [this, request, sent = Json()](std::size_t, httplib::DataSink& sink) mutable {
          std::unique_lock lock(mutex_);
          changed_.wait(lock, [&] { return !up_ || record != sent; });
          sent = record;
          const Json message = {{"result", sent}};
          if (swagger.found()) {
            EXPECT_EQ(swagger.fault_in_answer(request, message), "");
          }
          const std::string line = message.dump() + '\n';
          return up_ && sink.write(line.data(), 9) && sink.write(&line[9], line.size() - 9);
        });
  }

  int placeholder_ = ::socket(AF_INET, SOCK_STREAM, 0);
  std::unique_ptr<httplib::Server> http_;
  std::thread thread_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, int> requests_;
  bool up_ = false;
};

/// False if `done()` does not come to hold within a generous time.
inline bool eventually(const std::function<bool()>& done) {
  for (const auto end = std::chrono::steady_clock::now() + 20s; !done();) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

}  // namespace tickwire::stand_in
