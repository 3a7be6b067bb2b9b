// The `tickwire` command, as a process of its own.

#include <sys/resource.h>
#include <sys/wait.h>
#include <tickwire/record.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "interfaces.h"

namespace sweep::command {
namespace {

/// Temporary, for all the cases.
struct Folder {
  Folder() { demand(::mkdtemp(path.data()) != nullptr, "cannot make " + path); }
  ~Folder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "tickwire-XXXXXX";
};

std::string file_called(const std::string& name) {
  static const Folder folder;
  return folder.path + "/" + name;
}

/// Runs `work` in a child, so that this process stays small.
rusage in_child(const std::function<void()>& work, const std::function<void()>& meanwhile = [] {}) {
  const pid_t child = ::fork();
  demand(child >= 0, "cannot fork");
  if (child == 0) {
    try {
      work();
      ::_exit(0);
    } catch (const std::exception& fault) {
      std::cerr << fault.what() << '\n';
      ::_exit(1);
    }
  }
  meanwhile();
  int status = 0;
  rusage usage{};
  demand(::wait4(child, &status, 0, &usage) == child && status == 0, "a child process failed");
  return usage;
}

Cost run_once(std::vector<std::string> words) {
  const auto build = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  words.insert(words.begin(), build / "tickwire");
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  std::array<int, 2> ends{};
  demand(::pipe(ends.data()) == 0, "cannot make a pipe");
  const auto become = [&] {
    ::dup2(ends[1], STDOUT_FILENO);
    ::execv(arguments[0], arguments.data());
    demand(false, "cannot run " + words[0]);
  };
  Cost cost;
  const rusage usage = in_child(become, [&] {
    ::close(ends[1]);
    std::array<char, 65536> buffer;
    for (ssize_t size = 0; (size = ::read(ends[0], buffer.data(), buffer.size())) > 0;)
      cost.bytes += static_cast<std::uint64_t>(size);
    ::close(ends[0]);
  });
  for (const timeval& time : {usage.ru_utime, usage.ru_stime})
    cost.server += std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  cost.peak_bytes = 1024 * static_cast<std::uint64_t>(usage.ru_maxrss);
  return cost;
}

/// A short run is repeated, since its first finds cold caches.
Cost run(const std::vector<std::string>& words, int job) {
  Cost cost = run_once(words);
  if (cost.server < std::chrono::milliseconds(100)) cost = run_once(words);
  cost.job = job;
  return cost;
}

void record(const std::string& path, tw::LocalWorld& world, int ticks, std::function<void()> play) {
  auto& recorder = world.add<tw::Recorder>({.path = path, .wait_for_disk = true});
  world.on(tw::Stage::update, std::move(play));
  absl::Status status = world.step(ticks);
  status.Update(recorder.finish());
  demand(status.ok(), status.ToString());
}

void record_walkers(const std::string& path, int count, int ticks) {
  tw::LocalWorld world(markers());
  spawn_markers(world, count);
  tw::Random random(1);
  record(path, world, ticks, [&] {
    world.each<Marker>([&](tw::Ref<Marker> each) {
      each.edit()->pose.position += glm::vec3(random.uniform(0, 1), random.uniform(0, 1), 0);
    });
  });
}

void of_ticks(const std::string& path, int ticks) { record_walkers(path, 10, ticks); }
void of_entities(const std::string& path, int count) { record_walkers(path, count, 10); }

void of_fields(const std::string& path, int fields) {
  tw::LocalWorld world(tables(fields));
  for (int i = 0; i < 100; ++i) world.spawn(Table<>{});
  tw::Random random(1);
  record(path, world, 100, [&] {
    world.each<Table<>>([&](tw::Ref<Table<>> each) {
      for (int& value : each.edit()->values) value += static_cast<int>(random.below(3));
    });
  });
}

void of_items(const std::string& path, int items) {
  tw::LocalWorld world(markers());
  const auto holder = world.spawn(Marker{.items = std::vector<int>(std::size_t(items))});
  tw::Random random(1);
  record(path, world, 10, [&] {
    for (int& item : holder.edit()->items) item += random.chance(0.1) ? 1 : 0;
  });
}

using Shape = void (*)(const std::string& path, int size);
enum class Print : std::uint8_t { summary, fields, json, changes };

template <Shape Make, Print What>
Cost inspect(int size) {
  constexpr std::array kFlags = {"", "--fields", "--json", "--changes"};
  const std::string path =
      file_called(std::to_string(std::hash<Shape>()(Make)) + "-" + std::to_string(size));
  if (!std::filesystem::exists(path)) in_child([&] { Make(path, size); });
  std::vector<std::string> words = {"inspect", path};
  if (What != Print::summary) words.emplace_back(kFlags.at(static_cast<std::size_t>(What)));
  return run(words, size);
}

Cost ticket(int bytes) {
  const std::string key = file_called("tickets.key");
  run_once({"keygen", "--tickets", "--force", key});
  const std::string data(static_cast<std::size_t>(bytes), 'x');
  return run({"ticket", "--user=a", "--server=b", "--key", key, "--data", data}, bytes);
}

using enum Print;

constexpr Case kCases[] = {
    {"tickwire inspect: ticks", "tick", 1000, inspect<of_ticks, summary>},
    {"tickwire inspect: entities", "entity", 1000, inspect<of_entities, summary>},
    {"tickwire inspect: fields", "field", 2, inspect<of_fields, summary>},
    {"tickwire inspect: items", "item", 10'000, inspect<of_items, summary>},
    {"tickwire inspect --fields: ticks", "tick", 1000, inspect<of_ticks, fields>},
    {"tickwire inspect --fields: entities", "entity", 1000, inspect<of_entities, fields>},
    {"tickwire inspect --fields: fields", "field", 2, inspect<of_fields, fields>},
    {"tickwire inspect --fields: items", "item", 10'000, inspect<of_items, fields>},
    {"tickwire inspect --json: ticks", "tick", 1000, inspect<of_ticks, json>},
    {"tickwire inspect --json: entities", "entity", 1000, inspect<of_entities, json>},
    {"tickwire inspect --json: fields", "field", 2, inspect<of_fields, json>},
    {"tickwire inspect --json: items", "item", 10'000, inspect<of_items, json>},
    {"tickwire inspect --changes: ticks", "tick", 1000, inspect<of_ticks, changes>},
    {"tickwire inspect --changes: entities", "entity", 1000, inspect<of_entities, changes>},
    {"tickwire inspect --changes: fields", "field", 2, inspect<of_fields, changes>},
    {"tickwire inspect --changes: items", "item", 10'000, inspect<of_items, changes>},
    {"tickwire ticket: bytes of data", "byte", 40, ticket},
};

}  // namespace
}  // namespace sweep::command

std::span<const sweep::Case> sweep::command_cases() { return command::kCases; }
