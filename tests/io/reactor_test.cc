#include "io/reactor.h"

#include <thread>

#include "io/helpers.h"
#include "tickwire/io/virtual_network.h"
#include "tickwire/task/scope.h"

namespace tickwire {
namespace {

using namespace std::chrono_literals;

/// A server that logs what its pump receives and when it ticks, and answers each tick.
class ReactorTest : public testing::Test {
 protected:
  ReactorTest() {
    scope.spawn(tick());
    scope.spawn(pump());
    reactor.poll();
  }

  Task<> pump() {
    while (true) {
      co_await reactor.readable();
      for (const std::string& text : take(*server)) note(text);
    }
  }

  Task<> tick() {
    while (true) {
      co_await scheduler.sleep_for(10ms);
      note("tick");
      put(*server, {client->local_address()}, "state");
    }
  }

  void note(const std::string& what) {
    events.push_back(what + "@" + std::to_string((scheduler.now() - Instant{}) / 1ms));
  }

  VirtualNetwork network;
  std::unique_ptr<Socket> server = network.open(at("192.0.2.1:1")).value();
  std::unique_ptr<Socket> client =
      network.open(at("192.0.2.2:2"), {.outbound = {.delay = 3ms}}).value();
  Scheduler scheduler{network.now()};
  Reactor reactor{*server, scheduler};
  Texts events;
  Scope scope{scheduler};
};

TEST_F(ReactorTest, OnArrivalHandlesADatagramBetweenTicks) {
  send(*client, *server, "input");
  reactor.run_once();
  reactor.run_once();
  EXPECT_EQ(events, (Texts{"input@3", "tick@10"}));
}

TEST_F(ReactorTest, AtDeadlineReceivesJustBeforeTheTickAndFlushesAfterIt) {
  reactor.set_wake(Wake::at_deadline);
  send(*client, *server, "input");
  reactor.run_once();
  EXPECT_EQ(events, (Texts{"input@10", "tick@10"}));
  EXPECT_EQ(take(*client), Texts{"state"});
}

TEST_F(ReactorTest, StopsAtItsLimit) {
  reactor.run_once(Instant{4ms});
  EXPECT_EQ(scheduler.now(), Instant{4ms});
  EXPECT_EQ(scheduler.next_deadline(), Instant{10ms});
}

TEST_F(ReactorTest, BusyPollingNeverWaits) {
  reactor.set_busy_polling(true);
  send(*client, *server, "input");
  network.advance(5ms);
  reactor.run_once();
  reactor.run_once();
  EXPECT_EQ(network.now(), Instant{5ms});
  EXPECT_EQ(events, Texts{"input@5"});
}

TEST_F(ReactorTest, AnUnreadDatagramDoesNotSpinAReactorWithoutAPump) {
  scope.cancel();
  send(*client, *server, "input");
  reactor.run_once(Instant{50ms});
  EXPECT_EQ(network.now(), Instant{50ms});
}

TEST(RealReactor, AnotherThreadCanEndItsWait) {
  const auto socket = open_socket({.listen = at("127.0.0.1:0")}).value();
  Scheduler scheduler(socket->now());
  Reactor reactor(*socket, scheduler);
  const Instant far = socket->now() + 20s;
  const std::jthread other([&] { socket->interrupt(); });
  reactor.run_once(far);
  EXPECT_LT(scheduler.now(), far);
}

}  // namespace
}  // namespace tickwire
