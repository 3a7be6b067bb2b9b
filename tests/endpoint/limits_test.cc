// Limits of docs/limits.md on endpoints, just under and just over.

#include "endpoint/dialing.h"
#include "endpoint/rig.h"

namespace tickwire::testing {
namespace {

TEST(EndpointLimits, AddressesThatAreTried) {
  for (const std::size_t silent : {3U, 4U}) {
    Rig rig;
    endpoint::Route route{.socket = rig.open("127.0.0.1:0", {})};
    route.addresses.assign(silent, Address::parse("127.0.0.1:9").value());
    route.addresses.push_back(Address::parse(kServerAddress).value());
    endpoint::Dialing dialing(std::move(route), nullptr, ConnectOptions{});
    ASSERT_TRUE(dialing.start_dialing().ok());
    for (int i = 0; i < 700; ++i, rig.run(milliseconds(10))) dialing.take_turn();
    EXPECT_EQ(dialing.server().is_open(), silent == 3);
  }
}

TEST(EndpointLimits, JobsThatWaitInPost) {
  Rig rig;
  int ran = 0;
  for (int i = 0; i < 256; ++i) ASSERT_TRUE(rig.server->post([&] { ++ran; }));
  EXPECT_FALSE(rig.server->post([] {}));
  rig.run(milliseconds(1));
  EXPECT_EQ(ran, 256);
}

}  // namespace
}  // namespace tickwire::testing
