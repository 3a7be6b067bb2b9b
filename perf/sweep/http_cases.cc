// Requests to the admin port, over TCP on loopback. No virtual time passes during one, so what the
// shard does meanwhile is the request's doing.

#include <sys/socket.h>
#include <tickwire/hosting/probes.h>

#include <future>
#include <thread>

#include "interfaces.h"
#include "io/udp.h"

namespace sweep::http {
namespace {

using namespace std::chrono_literals;

/// The inspector spaces its readings out by less than this.
constexpr tw::Duration kPause = 25ms;

struct Reply {
  std::string text;
  tw::Duration wait{};
};

Reply fetch(const tw::Address& address, const std::string& path) {
  const std::string request = "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
  const tw::Instant start = std::chrono::steady_clock::now();
  const tw::Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  tw::SystemAddress name{};
  const socklen_t length = tw::to_system(address, AF_INET, name);
  demand(::connect(socket.get(), &name.any, length) == 0, "cannot reach the admin port");
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  Reply reply;
  std::array<char, 65536> buffer;
  for (ssize_t size = 0; (size = ::recv(socket.get(), buffer.data(), buffer.size(), 0)) > 0;)
    reply.text.append(buffer.data(), static_cast<std::size_t>(size));
  reply.wait = std::chrono::steady_clock::now() - start;
  demand(reply.text.starts_with("HTTP/1.1 200"), path + " gave " + reply.text.substr(0, 800));
  return reply;
}

tw::Duration median(std::vector<tw::Duration> spans) {
  std::ranges::sort(spans);
  return spans[spans.size() / 2];
}

class Site : public Stand {
 public:
  explicit Site(tw::Schema schema) : Stand(std::move(schema)) { tw::add_probes(*admin_, server()); }

  std::future<Reply> request(const std::string& path) {
    return std::async(std::launch::async, fetch, admin_->address(), path);
  }

  /// The medians of some requests, each of whose answers must hold `proof`.
  Cost measure(int size, const std::string& path, const std::string& proof) {
    prepare([](tw::Client&) { return true; });
    std::vector<tw::Duration> shard_times;
    std::vector<tw::Duration> waits;
    Reply reply;
    for (int time = 0; time < 7; ++time) {
      std::this_thread::sleep_for(kPause);
      step();
      std::vector<tw::Duration> polls = {poll(), poll(), poll(), poll(), poll()};
      const tw::Duration idle = median(polls);
      polls.assign(2, idle);
      std::future<Reply> coming = request(path);
      while (coming.wait_for(20us) != std::future_status::ready) polls.push_back(poll());
      // A request asks the shard at most two questions, and the other polls find nothing to do.
      std::ranges::sort(polls, std::greater());
      shard_times.push_back(polls[0] + polls[1] - (2 * idle));
      reply = coming.get();
      demand(reply.text.find(proof) != std::string::npos, absl::StrCat(path, " lacks ", proof));
      waits.push_back(reply.wait);
    }
    return {1.0 * size, median(shard_times), median(waits), reply.text.size()};
  }

 private:
  tw::Duration poll() {
    const tw::Duration start = tw::thread_cpu_time();
    server().poll();
    return tw::thread_cpu_time() - start;
  }

  std::unique_ptr<tw::Admin> admin_ = tw::Admin::start(server(), {.listen = "127.0.0.1:0"}).value();
};

struct Page {
  const char* path;
  const char* proof;
};

constexpr Page kMetrics{"/metrics", "tickwire_shard_up{shard=\"0\"} 1"};
constexpr Page kOverview{"/api/overview", "\"up\":true"};
constexpr Page kRoom{"/api/room?room=main&client=1", "\"interest\""};
constexpr Page kEntity{"/api/entity?room=main&id=", "\"value\""};
constexpr Page kHealth{"/healthz", "ok\n"};
constexpr Page kReadiness{"/readyz", "ok\n"};

template <const Page& Of>
Cost by_fields(int fields) {
  tw::Schema schema = tables(std::min(fields, 200));
  if (fields > 200) {
    [&]<int... Tag>(std::integer_sequence<int, Tag...>) {
      (schema.entity<Table<Tag + 1>>(std::to_string(Tag)), ...);
    }(std::make_integer_sequence<int, 9>());
  }
  return Site(schema).measure(fields, Of.path, Of.proof);
}

template <const Page& Of>
Cost by_rooms(int rooms) {
  Site site(markers());
  for (int i = 1; i < rooms; ++i)
    site.server().rooms().create(std::to_string(i), [](tw::World&) {});
  const Cost cost = site.measure(rooms, Of.path, Of.proof);
  demand(std::ssize(site.server().rooms().list()) == rooms, "some rooms did not open");
  return cost;
}

Cost crowded(const Page& page, int size, int clients, int entities) {
  Site site(markers());
  spawn_markers(site.world(), entities);
  site.add_clients(clients);
  site.prepare([&](tw::Client& each) { return std::cmp_equal(each.count<Marker>(), entities); });
  return site.measure(size, page.path, page.proof);
}

template <const Page& Of>
Cost by_clients(int clients) {
  return crowded(Of, clients, clients, 1);
}

Cost room_by_entities(int entities) { return crowded(kRoom, entities, 1, entities); }

Cost show(Site& site, int size, tw::EntityRef entity) {
  const std::string id = std::to_string(static_cast<std::uint64_t>(entity.id()));
  return site.measure(size, kEntity.path + id, kEntity.proof);
}

Cost entity_by_fields(int fields) {
  Site site(tables(fields));
  return show(site, fields, site.world().spawn(Table<>{}));
}

Cost entity_by_bytes(int bytes) {
  Site site(markers());
  return show(site, bytes,
              site.world().spawn(Marker{.text = std::string(std::size_t(bytes), 'x')}));
}

Cost entity_by_items(int items) {
  Site site(markers());
  return show(site, items,
              site.world().spawn(Marker{.items = std::vector<int>(std::size_t(items))}));
}

/// The wait is what follows the time asked for, and the shard's time is that of marking the zones.
Cost trace(int slices) {
  constexpr int kBursts = 10;
  Site site(markers());
  site.prepare([](tw::Client&) { return true; });
  std::future<Reply> coming = site.request("/trace?seconds=0.5");
  Cost cost{.job = 1.0 * slices};
  for (int burst = 0; burst < kBursts; ++burst) {
    std::this_thread::sleep_for(kPause);
    site.step([&] {
      const tw::Duration start = tw::thread_cpu_time();
      for (int i = 0; i < slices / kBursts; ++i) const tw::Zone zone("think");
      cost.server += tw::thread_cpu_time() - start;
    });
  }
  const Reply reply = coming.get();
  demand(std::ranges::count(reply.text, '\n') > slices, "the trace lacks slices");
  cost.clients = reply.wait - 500ms;
  cost.bytes = reply.text.size();
  return cost;
}

constexpr Case kCases[] = {
    {"GET /metrics: fields", "field", 20, by_fields<kMetrics>},
    {"GET /metrics: rooms", "room", 100, by_rooms<kMetrics>},
    {"GET /metrics: clients", "client", 10, by_clients<kMetrics>},
    {"GET /trace: slices", "slice", 1000, trace},
    {"GET /api/overview: fields", "field", 20, by_fields<kOverview>},
    {"GET /api/overview: rooms", "room", 100, by_rooms<kOverview>},
    {"GET /api/overview: clients", "client", 10, by_clients<kOverview>},
    {"GET /api/room: entities", "entity", 1000, room_by_entities},
    {"GET /api/room: clients", "client", 10, by_clients<kRoom>},
    {"GET /api/entity: fields", "field", 2, entity_by_fields},
    {"GET /api/entity: bytes of a string", "byte", 40'000, entity_by_bytes},
    {"GET /api/entity: items", "item", 10'000, entity_by_items},
    {"GET /healthz: clients", "client", 10, by_clients<kHealth>},
    {"GET /readyz: rooms", "room", 100, by_rooms<kReadiness>},
};

}  // namespace
}  // namespace sweep::http

std::span<const sweep::Case> sweep::http_cases() { return http::kCases; }
