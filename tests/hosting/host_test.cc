#include <csignal>
#include <filesystem>
#include <future>

#include "hosting/sidecar.h"
#include "shard/venue.h"
#include "tickwire/hosting.h"

namespace tickwire::stand_in {
namespace {

using venue::says;

class Flags : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const std::string& name : variables_) ::unsetenv(name.c_str());
    for (const std::string& path : files_) std::filesystem::remove(path);
  }

  void set(const std::string& name, const std::string& value) {
    ::setenv(variables_.emplace_back(name).c_str(), value.c_str(), 1);
  }

  /// As an editor on Windows saves it.
  std::string file_of(const std::string& line) {
    const std::string name = std::to_string(::getpid()) + "-" + std::to_string(files_.size());
    std::ofstream(files_.emplace_back(::testing::TempDir() + "tickwire-flags-" + name))
        << "\xEF\xBB\xBF" << line << "\r\n\r\n";
    return files_.back();
  }

  absl::Status read(const std::vector<std::string>& words) { return read_flags(words, options); }

  /// Gives the exit status, and leaves what was written to standard error in `errors`.
  int run(std::vector<const char*> words, Game game = [](World&) {}) {
    words.insert(words.begin(), "/bin/arena");
    ::testing::internal::CaptureStderr();
    const int status = host(static_cast<int>(words.size()), words.data(), venue::schema(),
                            std::move(game), options);
    errors = absl::UnknownError(::testing::internal::GetCapturedStderr());
    return status;
  }

  HostOptions options{.server = {.listen = "127.0.0.1:0"}, .agones = std::nullopt};
  absl::Status errors;

 private:
  std::vector<std::string> variables_;
  std::vector<std::string> files_;
};

TEST_F(Flags, OverrideTheEnvironmentWhichOverridesTheProgram) {
  const PrivateKey key = PrivateKey::generate();
  std::string map;
  options.flags.push_back({"first-map", "NAME", "", [&](const std::string& text) {
                             map = text;
                             return absl::OkStatus();
                           }});
  options.name = "kept";
  set("TICKWIRE_NAME", "");
  set("TICKWIRE_SHARDS", "not read");
  set("TICKWIRE_LISTEN", "[::]:7000\r");
  set("TICKWIRE_FIRST_MAP", "dunes");
  set("TICKWIRE_KEY", file_of(key.to_secret_string()));
  ASSERT_EQ(read({"--shards", "3", "--log_level=WARNING", "--cpus=0,2", "--admin-token-file",
                  file_of("0123456789abcdef")}),
            absl::OkStatus());
  EXPECT_EQ(options.name + " " + options.server.listen + " " + map, "kept [::]:7000 dunes");
  EXPECT_EQ(options.server.key.public_key(), key.public_key());
  EXPECT_EQ(options.server.shards, 3);
  EXPECT_EQ(options.server.pin.cpus, (std::vector{0, 2}));
  EXPECT_EQ(options.log_level, LogLevel::warning);
  EXPECT_EQ(options.admin_token, "0123456789abcdef");
}

TEST_F(Flags, AFaultNamesItsFlagOrVariableAndRepeatsNoKey) {
  EXPECT_TRUE(says(read({"--shard=2"}), "no flag \"--shard\""));
  EXPECT_TRUE(says(read({"--drain-seconds=1"}), "no flag"));
  EXPECT_TRUE(says(read({"hunter2"}), "word 1 is no flag"));
  EXPECT_FALSE(says(read({"--admin-token-file=hunter2"}), "hunter2"));
  EXPECT_TRUE(says(read({"--listen", "--shards=2"}), "--listen needs a value"));
  EXPECT_TRUE(says(read({"--shards=-1"}), "--shards: \"-1\" is not a whole number from 0 to 255"));
  EXPECT_TRUE(says(read({"--key=/no/such"}), "--key: cannot use the key file \"/no/such\""));
  options.drain_on_signal = true;
  EXPECT_TRUE(says(read({"--drain-seconds=nan"}), "is not a number of seconds"));
  const std::string secret = PrivateKey::generate().to_secret_string();
  set("TICKWIRE_KEY", secret);
  EXPECT_TRUE(says(read({}), "TICKWIRE_KEY: a key was given in place of a path"));
  EXPECT_FALSE(says(read({}), secret.substr(20)));
}

TEST_F(Flags, TheExitStatusTellsHelpMisuseAndFaultsApart) {
  ::testing::internal::CaptureStdout();
  EXPECT_EQ(run({"--nonsense", "--help"}), 0);
  const absl::Status help = absl::UnknownError(::testing::internal::GetCapturedStdout());
  EXPECT_TRUE(says(help, "usage: arena") && says(help, "TICKWIRE_LOG_LEVEL") &&
              says(help, "(127.0.0.1:0)"));
  EXPECT_EQ(run({"--nonsense"}), 2);
  EXPECT_EQ(run({"--listen=0.0.0.0:0"}), 1);
  EXPECT_TRUE(says(errors, "tickwire keygen"));
  options.on_start = [](Server&, Agones*) { return absl::NotFoundError("no level"); };
  EXPECT_EQ(run({}), 1);
  EXPECT_TRUE(says(errors, "arena: no level"));
  options.ticket_key = TicketKey::generate();
  EXPECT_EQ(run({}), 1);
  EXPECT_TRUE(says(errors, "give --name"));
}

TEST_F(Flags, ATicketKeyTakesThePlaceOfTheHookForDevelopment) {
  absl::Status refusal;
  options.admit_without_tickets = [](const Login&) -> absl::StatusOr<Admission> {
    return absl::PermissionDeniedError("not on the list");
  };
  options.on_start = [&](Server& server, Agones*) {
    const auto client =
        Client::connect(venue::schema(), {.server = server.public_address()}).value();
    while (client->status().ok() && !client->is_connected()) client->poll_until(kNever);
    refusal = client->status();
    server.stop();
    return absl::OkStatus();
  };
  EXPECT_EQ(run({}), 0);
  EXPECT_TRUE(says(refusal, "not on the list"));
  EXPECT_EQ(run({"--listen=0.0.0.0:0"}), 1);
  EXPECT_TRUE(says(errors, "lets anyone in under any name"));
  options.ticket_key = TicketKey::generate();
  EXPECT_EQ(run({"--name=arena"}), 0);
  EXPECT_TRUE(says(refusal, "ticket"));
}

TEST_F(Flags, TheLogLevelChoosesWhatIsWritten) {
  options.on_start = [](Server& server, Agones*) {
    server.stop();
    return absl::OkStatus();
  };
  const auto written = [&](const char* level) {
    const auto game = [](World& world) {
      world.scheduler().report(absl::InternalError("an error"));
      world.scheduler().report(absl::DeadlineExceededError("a warning"));
    };
    EXPECT_EQ(run({"--log-level", level}, game), 0);
    return std::vector{says(errors, "an error"), says(errors, "a warning"),
                       says(errors, "listening")};
  };
  EXPECT_EQ(written("off"), (std::vector{false, false, false}));
  EXPECT_EQ(written("error"), (std::vector{true, false, false}));
  EXPECT_EQ(written("warning"), (std::vector{true, true, false}));
  EXPECT_EQ(written("info"), (std::vector{true, true, true}));
}

TEST_F(Flags, InAContainerShardsArePinnedOnlyWhenAsked) {
  set("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  std::optional<int> cpu;
  options.on_start = [&](Server& server, Agones*) {
    cpu = server.cpu();
    server.stop();
    return absl::OkStatus();
  };
  ASSERT_EQ(run({}), 0);
  EXPECT_EQ(cpu, std::nullopt);
  ASSERT_EQ(run({"--cpus=auto"}), 0);
  EXPECT_NE(cpu, std::nullopt);
}

TEST_F(Flags, SignalsAreTouchedOnlyWhenAskedForAndArePutBack) {
  const auto is_default = [] {
    struct sigaction action{};
    ::sigaction(SIGTERM, nullptr, &action);
    return action.sa_handler == SIG_DFL;
  };
  options.on_start = [&](Server& server, Agones*) {
    EXPECT_NE(is_default(), options.drain_on_signal);
    if (is_default()) {
      server.stop();
    } else {
      EXPECT_TRUE(absl::IsAlreadyExists(DrainOnSignal::install({&server}, 1s).status()));
      ::raise(SIGTERM);
    }
    return absl::OkStatus();
  };
  EXPECT_EQ(run({}), 0);
  options.drain_on_signal = true;
  EXPECT_EQ(run({}), 0);
  EXPECT_TRUE(is_default());
}

TEST(Probes, NeedNoTokenAndFailForAStuckShardOrADrain) {
  const ServerOptions options{.listen = "127.0.0.1:0", .shards = 2, .reporter = [](const auto&) {}};
  const auto server = Server::start(venue::schema(), options).value();
  ASSERT_EQ(server->rooms().create("slow", [](World&) {}, {.shard = 1}).wait(), absl::OkStatus());
  const auto admin =
      Admin::start(*server, {.listen = "127.0.0.1:0", .token = "0123456789abcdef"}).value();
  add_probes(*admin, *server, 200ms);
  httplib::Client kubelet("127.0.0.1", admin->address().port);
  const auto answers = [&](int health, int readiness) {
    return eventually([&] {
      return kubelet.Get("/healthz")->status == health &&
             kubelet.Get("/readyz")->status == readiness;
    });
  };
  EXPECT_TRUE(answers(200, 200));

  std::promise<void> release;
  server->rooms().call("slow", [freed = release.get_future().share()](Room&) { freed.wait(); });
  EXPECT_TRUE(answers(503, 503));
  EXPECT_TRUE(kubelet.Get("/healthz")->body.starts_with("shard 1 has not finished a turn"));
  release.set_value();
  EXPECT_TRUE(answers(200, 200));
  server->drain(1h);
  EXPECT_TRUE(answers(200, 503));
}

}  // namespace
}  // namespace tickwire::stand_in
