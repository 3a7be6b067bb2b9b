#include <gtest/gtest.h>

#include "io/open_socket.h"
#include "io/real_sockets.h"

namespace tickwire {
namespace {

class SocketGroup : public BackendTest {
 protected:
  static auto open_group(const Address& address, std::size_t count) {
    return open_socket_group({.listen = address, .backend = GetParam()}, count, 1);
  }
};

TEST_P(SocketGroup, SteersEachDatagramByOneOfItsBytes) {
  const auto group = open_group(at("127.0.0.1:0"), 4).value();
  const auto client = open_client_socket(group[0]->local_address()).value();
  const auto naming = [](std::size_t index) { return std::string{'x', static_cast<char>(index)}; };
  for (std::size_t i = 0; i < 3 * group.size(); ++i) send(*client, *group[0], naming(i % 4));
  for (std::size_t i = 0; i < group.size(); ++i) {
    EXPECT_EQ(group[i]->local_address(), group[0]->local_address());
    EXPECT_EQ(await(*group[i], 3), Texts(3, naming(i)));
  }

  // A handshake's retries must meet the socket that has its cookie's key.
  for (int i = 0; i < 8; ++i) send(*client, *group[0], naming(255));
  std::vector<std::size_t> counts;
  counts.reserve(group.size());
  for (const auto& socket : group) counts.push_back(take(*socket).size());
  std::ranges::sort(counts);
  EXPECT_EQ(counts, (std::vector<std::size_t>{0, 0, 0, 8}));
}

TEST_P(SocketGroup, DoesNotShareItsPortWithAnotherServer) {
  const auto group = open_group(at("127.0.0.1:0"), 2).value();
  EXPECT_TRUE(mentions(open_group(group[0]->local_address(), 2).status(), "port is in use"));
  EXPECT_TRUE(mentions(open_group(at("127.0.0.1:0"), 256).status(), "from 1 to 255"));
}

INSTANTIATE_TEST_SUITE_P(Each, SocketGroup, every_backend(), backend_name);

}  // namespace
}  // namespace tickwire
