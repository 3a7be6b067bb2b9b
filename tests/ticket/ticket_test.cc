#include "tickwire/ticket/ticket.h"

#include <absl/strings/str_replace.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "endpoint/rig.h"

namespace tickwire::testing {
namespace {

using Json = nlohmann::json;

/// What pyjwt_tickets.py printed when the test was built.
const Json& pyjwt() {
  static const Json json = Json::parse(std::ifstream(TICKWIRE_PYJWT_TICKETS));
  return json;
}

TicketKey key_of(const std::string& algorithm, const char* half) {
  const auto text = pyjwt()["keys"][algorithm][half].get<std::string>();
  return TicketKey::parse(text, parse_ticket_algorithm(algorithm).value()).value();
}

class Tickets : public ::testing::Test {
 protected:
  TicketGate gate_for(const std::string& algorithm = "HS256", std::size_t max_remembered = 100) {
    return TicketGate::create(key_of(algorithm, "public"), {.server = "eu-1",
                                                            .max_remembered = max_remembered,
                                                            .clock = [this] { return now; }})
        .value();
  }

  std::string issue(const std::string& algorithm = "HS256") {
    return issue_ticket(key_of(algorithm, "private"), {.user = "ada",
                                                       .server = "eu-1",
                                                       .expires = now + seconds(60),
                                                       .data = "red",
                                                       .issued = now})
        .value();
  }

  TicketTime now{seconds(pyjwt()["now"].get<std::int64_t>())};
  const std::vector<std::string> algorithms = {"HS256", "ES256", "RS256"};
};

TEST_F(Tickets, OnlyTheAlgorithmThatTheServerSetIsAccepted) {
  for (const std::string& set : algorithms) {
    const TicketGate gate = gate_for(set);
    for (const std::string& used : algorithms) {
      const auto theirs = gate.redeem(pyjwt()["signed"][used].get<std::string>());
      EXPECT_EQ(theirs.ok(), set == used) << set << used << theirs.status();
      EXPECT_EQ(gate.redeem(issue(used)).ok(), set == used) << set << used;
      if (!theirs.ok()) continue;
      EXPECT_EQ(theirs->user, "ada");
      EXPECT_EQ(theirs->data, R"({"team":2})");
    }
  }
  EXPECT_FALSE(gate_for("RS256").redeem(pyjwt()["public_key_as_secret"].get<std::string>()).ok());
}

TEST_F(Tickets, TheRoomOfATicketIsTheOneAdmittedToWhateverTheClientAsks) {
  const Ticket ticket{
      .user = "ada", .server = "eu-1", .expires = now + seconds(60), .room = "m7", .issued = now};
  const std::string token = issue_ticket(key_of("HS256", "private"), ticket).value();
  EXPECT_EQ(gate_for()({.credential = token, .room = "vault"})->room, "m7");
  EXPECT_EQ(gate_for()({.credential = issue(), .room = "vault"})->room, "");
}

TEST_F(Tickets, PyJwtTicketsAreJudgedByTheirClaims) {
  const TicketGate gate = gate_for();
  for (const Json& token : pyjwt()["good"]) {
    EXPECT_EQ(gate.redeem(token.get<std::string>()).status(), absl::OkStatus());
  }
  for (const Json& bad : pyjwt()["bad"]) {
    const absl::Status status = gate.redeem(bad[0].get<std::string>()).status();
    EXPECT_TRUE(mentions(status, bad[1].get<std::string>())) << bad[1] << status;
  }
  EXPECT_EQ(gate.stats().remembered, pyjwt()["good"].size());
}

TEST_F(Tickets, NoDamagedOrCutCopyOfAUsedTicketPasses) {
  for (const std::string& algorithm : algorithms) {
    const TicketGate gate = gate_for(algorithm);
    const std::string token = issue(algorithm);
    ASSERT_TRUE(gate.redeem(token + "\r\n").ok());
    EXPECT_TRUE(mentions(TicketGate(gate).redeem(token).status(), "already used"));
    EXPECT_EQ(gate.stats().refused_as_used, 1U);
    for (std::size_t from_end = 1; from_end <= token.size(); from_end += 1 + (from_end / 8)) {
      const std::size_t at = token.size() - from_end;
      EXPECT_FALSE(gate.redeem(token.substr(0, at)).ok());
      for (const char other : {static_cast<char>(token[at] + 1), '\xff', '.'}) {
        EXPECT_FALSE(gate.redeem(std::string(token).replace(at, 1, 1, other)).ok());
      }
    }
  }
}

TEST_F(Tickets, MemoryIsBoundedAndAClockSetBackRevivesNothing) {
  const TicketGate gate = gate_for("HS256", 2);
  const std::string first = issue();
  EXPECT_TRUE(gate.redeem(first).ok());
  EXPECT_TRUE(gate.redeem(issue()).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(gate.redeem(issue()).status()));
  now += seconds(64);
  EXPECT_TRUE(mentions(gate.redeem(first).status(), "already used"));
  now += seconds(1);
  EXPECT_TRUE(gate.redeem(issue()).ok());
  EXPECT_EQ(gate.stats().remembered, 1U);
  now -= seconds(60);
  EXPECT_TRUE(mentions(gate.redeem(first).status(), "expired"));
}

TEST_F(Tickets, ARestartRevivesNoTicket) {
  const std::string used = issue();
  EXPECT_TRUE(gate_for().redeem(used).ok());
  now += seconds(1);
  const std::string from_a_slow_clock = issue();
  now += seconds(5);
  const TicketGate restarted = gate_for();
  EXPECT_TRUE(mentions(restarted.redeem(used).status(), "before the server started"));
  EXPECT_EQ(restarted.redeem(from_a_slow_clock).status(), absl::OkStatus());
}

TEST_F(Tickets, AClockThatWasAYearAheadForAMomentLocksNobodyOut) {
  const TicketGate gate = gate_for();
  const std::string first = issue();
  const std::string second = issue();
  EXPECT_TRUE(gate.redeem(first).ok());
  const TicketTime right = std::exchange(now, now + std::chrono::hours(24 * 365));
  EXPECT_TRUE(mentions(gate.redeem(second).status(), "expired"));
  now = right + seconds(1);
  EXPECT_FALSE(gate.redeem(first).ok());
  EXPECT_EQ(gate.redeem(issue()).status(), absl::OkStatus());
}

TEST_F(Tickets, KeysSurviveEditorsAndUnfitOnesAreRefused) {
  for (const std::string& algorithm : algorithms) {
    const TicketKey key = key_of(algorithm, "public");
    const std::string edited =
        "\xef\xbb\xbf\r\n" + absl::StrReplaceAll(key.secret_text() + "\n", {{"\n", " \r\n\r\n"}});
    EXPECT_EQ(TicketKey::parse(edited, key.algorithm())->secret_text(), key.secret_text());
  }
  EXPECT_FALSE(TicketKey::parse("short").ok());
  EXPECT_FALSE(TicketKey::parse(key_of("RS256", "public").secret_text()).ok());
  EXPECT_FALSE(TicketKey::parse(PublicKey::development().to_string()).ok());
  EXPECT_FALSE(TicketKey::parse(TicketKey::generate().secret_text().substr(0, 70)).ok());
  EXPECT_FALSE(TicketGate::create(key_of("ES256", "private"), {.server = "eu-1"}).ok());
  EXPECT_FALSE(TicketGate::create(key_of("HS256", "public"), {}).ok());
  const Ticket ticket{.user = "ada", .server = "eu-1"};
  EXPECT_FALSE(issue_ticket(key_of("ES256", "public"), ticket).ok());
  const auto mismatched =
      TicketKey::parse(key_of("RS256", "private").secret_text(), TicketAlgorithm::es256);
  EXPECT_FALSE(issue_ticket(*mismatched, ticket).ok());
}

TEST_F(Tickets, AClientThatCrashesAndReturnsWithANewTicketReplacesItself) {
  Rig rig({.admit = gate_for()});
  const std::string first = issue();
  const Channel old = rig.join({.credential = first, .link = Link{}});
  EXPECT_EQ(old.data<Ticket>()->data, "red");
  ASSERT_TRUE(rig.clients[0]->set_link(Link::both_ways({.outage = true})).ok());

  MessageClient& replay = rig.dial({.credential = first});
  EXPECT_TRUE(mentions(rig.finish(replay, replay.connected()), "already used"));
  EXPECT_TRUE(old.is_open());
  EXPECT_EQ(rig.join({.credential = issue()}).user(), "ada");
  EXPECT_EQ(close_code(old), CloseCode::replaced);
}

TEST_F(Tickets, OneOf8KiBIsTakenAndALongerOneIsNeitherIssuedNorRead) {
  Ticket ticket{.user = "ada", .server = "eu-1", .expires = now + seconds(60), .issued = now};
  ticket.data.resize(5900, 'd');
  std::string longest;
  for (absl::StatusOr<std::string> next = longest; next.ok(); ticket.data += 'd') {
    longest = *next;
    next = issue_ticket(key_of("HS256", "private"), ticket);
  }
  // Base64 cannot make every length.
  EXPECT_NEAR(static_cast<double>(longest.size()), 8191.5, 0.5);
  EXPECT_TRUE(gate_for().redeem(longest).ok());
  longest.resize(8193, 'x');
  EXPECT_EQ(gate_for().redeem(longest).status().message(),
            "the ticket is not a JSON Web Token of at most 8 KiB");
}

}  // namespace
}  // namespace tickwire::testing
