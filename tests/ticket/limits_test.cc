// Limits of docs/limits.md on tickets, just under and just over.

#include <gtest/gtest.h>

#include "ticket/signature.h"

namespace tickwire {
namespace {

/// What a gate says, at time 0, of a ticket with these further claims.
std::string verdict_on(const std::string& claims) {
  const TicketKey key = TicketKey::generate();
  const std::string text =
      ticket::to_base64url(R"({"alg":"HS256"})") + "." +
      ticket::to_base64url(R"({"sub":"ada","aud":"eu","iat":0,)" + claims + "}");
  const auto gate = TicketGate::create(key, {.server = "eu", .clock = [] { return TicketTime(); }});
  return std::string(
      gate.value().redeem(text + "." + ticket::sign(key, text).value()).status().message());
}

TEST(TicketLimits, Depth) {
  const auto of_levels = [](std::size_t levels) {
    return verdict_on(R"("exp":60,"data":)" + std::string(levels - 1, '[') + "0" +
                      std::string(levels - 1, ']'));
  };
  EXPECT_EQ(of_levels(32), "");
  EXPECT_EQ(of_levels(33), "the ticket has claims that are not a JSON object of at most 32 levels");
}

TEST(TicketLimits, ASecret) {
  EXPECT_TRUE(TicketKey::parse(std::string(32, 's')).ok());
  EXPECT_FALSE(TicketKey::parse(std::string(31, 's')).ok());
}

TEST(TicketLimits, Life) {
  // The issuer's clock may be 5 s ahead.
  EXPECT_EQ(verdict_on(R"("exp":905)"), "");
  EXPECT_EQ(verdict_on(R"("exp":906)"),
            "the ticket lasts another 906 s, and the server's max_lifetime is 900 s");
}

}  // namespace
}  // namespace tickwire
