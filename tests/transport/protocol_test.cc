#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "task/allocations.h"
#include "transport/message_rules.h"
#include "transport/raw_peer.h"
#include "transport/rig.h"

namespace tickwire::testing {
namespace {

using namespace transport;

Data from_listing(std::string hex) {
  std::erase_if(hex, [](char each) { return each == ' ' || each == '\n'; });
  return bytes_of(absl::HexStringToBytes(hex));
}

std::string page() {
  std::stringstream contents;
  contents << std::ifstream(TICKWIRE_PROTOCOL_PAGE).rdbuf();
  return contents.str();
}

/// The hex digits that follow a label in the page's worked example.
Data example(const std::string& label) {
  const std::string all = page();
  const std::size_t start = all.find("\n" + label + ":\n") + label.size() + 3;
  return from_listing(all.substr(start, all.find("\n\n", start) - start));
}

TEST(ProtocolPage, ItsWorkedExampleIsWhatAServerDoes) {
  ServerEnd server;
  server.listener = Listener::create(PrivateKey::development(), {}, {}, server).value();
  Capture sink;
  const auto exchange = [&](const std::string& label) {
    sink.clear();
    server.listener->receive({}, example(label), {}, sink);
    server.listener->poll(Instant{}, sink);
    return sink.size() == 1 ? Data(sink[0].begin(), sink[0].end()) : Data();
  };
  EXPECT_EQ(exchange("initiation"), example("response"));
  EXPECT_EQ(exchange("hello, sealed"), example("welcome, sealed"));
  exchange("message, sealed");
  const Record& peer = *server.peers.at(0);
  EXPECT_EQ(peer.greeting, "demo");
  EXPECT_EQ(peer.credential, "ticket");
  EXPECT_EQ(text(peer.messages.at(0).bytes), "hi");
  EXPECT_TRUE(peer.acked(PacketNumber{1}));
  exchange("close, sealed");
  EXPECT_EQ(peer.closed.value().text, "bye");
}

TEST(ProtocolPage, GivesTheConstantsOfTheCode) {
  const std::string all = page();
  const auto expect = [&](const std::string& words) {
    EXPECT_NE(all.find(words), std::string::npos) << words;
  };
  expect(PublicKey::development().to_string());
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::size_t>>{
           {"Datagram", kMaxDatagramBytes},
           {"State payload", kMaxStateBytes},
           {"Fragment", kFragmentBytes},
           {"Message cost", kMessageCost},
           {"Message span", kMessageSpan},
           {"Downstream window", kDownstreamWindowBytes},
           {"Downstream message", kMaxMessageBytes},
           {"Unreliable or latest message", kMaxUnreliableBytes},
           {"Application and credential", kMaxHelloBytes},
           {"Welcome data", kMaxWelcomeBytes},
           {"Close text", kMaxCloseTextBytes}}) {
    expect(absl::StrFormat("| %s | %d |", name, value));
  }
  for (const auto& [name, type] : {std::pair("state", FrameType::state),
                                   {"ping", FrameType::ping},
                                   {"close", FrameType::close},
                                   {"challenge", FrameType::challenge},
                                   {"answer", FrameType::answer},
                                   {"new id", FrameType::new_id},
                                   {"ack", FrameType::ack},
                                   {"credit", FrameType::credit},
                                   {"message", FrameType::message},
                                   {"fragment", FrameType::fragment}}) {
    expect(absl::StrFormat("| %s | `0x%02x`", name, static_cast<int>(type)));
  }
}

TEST(Frames, ThatBreakTheProtocolCloseTheConnection) {
  const std::string fragment(2 * kFragmentBytes, '0');
  for (const std::string& hex : std::initializer_list<std::string>{
           "00",                                    // no such frame
           "10 0100",                               // cut short
           "10 ff0000 0000",                        // acks what was never sent
           "10 010000 0000 10 010000 0000",         // two acks
           "04 010203040506",                       // only a server challenges
           "06 0102030405060708",                   // or issues an id
           "45 00000000 0000",                      // no such lane
           "41 00080000 0000",                      // beyond the span
           "41 00000000 0200 00",                   // shorter than it says
           "61 00000000 01000100 0000" + fragment,  // over the size limit
           "61 00000000 00100000 0400" + fragment,  // no such fragment
       }) {
    RawPeer peer(RawPeer::Facing::listener);
    peer.log_in();
    ASSERT_NE(peer.events.connection, nullptr);
    peer.send_frames(from_listing(hex));
    peer.poll();
    ASSERT_TRUE(peer.events.closed) << hex;
    EXPECT_EQ(peer.events.closed->code, CloseCode::protocol_error);
  }
}

TEST(Frames, FromAClientCannotGiveAReasonThatIsTheServersToGive) {
  using enum CloseCode;
  for (const auto& [given, read] : {std::pair(moved, closed),
                                    {replaced, closed},
                                    {shutting_down, closed},
                                    {overflow, overflow}}) {
    RawPeer peer(RawPeer::Facing::listener);
    peer.log_in();
    peer.send_frames(from_listing(absl::StrFormat("03 %02x 6869", static_cast<int>(given))));
    EXPECT_EQ(peer.events.closed.value().code, read);
    EXPECT_EQ(peer.events.closed.value().text, "hi");
  }
}

TEST(Frames, BeyondTheCreditCloseTheConnectionBeforeMemoryGrows) {
  RawPeer peer(RawPeer::Facing::listener);
  peer.log_in();
  Data frame = from_listing("61 00000000 00000100 0000" + std::string(2 * kFragmentBytes, '0'));
  for (int sequence = 0; peer.events.connection != nullptr; ++sequence) {
    ASSERT_LT(peer.events.connection->stats().unread_bytes, (256U + 65) << 10U);
    frame[1] = static_cast<std::byte>(sequence);
    peer.send_frames(frame);
    peer.poll();
  }
  EXPECT_EQ(peer.events.closed.value().code, CloseCode::protocol_error);
}

TEST(Frames, ThatOnlyEndLargeMessagesTakeNoMemoryOfThatSize) {
  constexpr std::size_t kLastIndex = 57;
  for (const std::size_t lane : {3U, 4U}) {
    RawPeer peer(RawPeer::Facing::listener);
    peer.log_in();
    std::uint32_t sequence = 0;
    std::size_t when_warm = 0;
    for (int packet = 0; packet < 3; ++packet) {
      when_warm = allocations();
      std::array<std::byte, kMaxStateBytes> plain{};
      Writer out(plain);
      while (out.room() >= 12) {
        out.put(static_cast<std::size_t>(FrameType::fragment) + lane, 1);
        out.put(sequence++);
        out.put((kLastIndex * kFragmentBytes) + 1, 4);
        out.put(kLastIndex, 2);
        out.claim(1);
      }
      peer.send_frames(out.written());
    }
    EXPECT_EQ(allocations(), when_warm);
    EXPECT_EQ(peer.events.connection->phase(), ConnectionPhase::open);
  }
}

TEST(Frames, MakeOneMessageInAnyOrderAndThoughRepeated) {
  for (const std::size_t size : {(2 * kFragmentBytes) + 5, 3 * kFragmentBytes}) {
    const Data whole = numbered(7, size);
    std::array<std::size_t, 3> order{0, 1, 2};
    do {
      RawPeer peer(RawPeer::Facing::listener);
      peer.log_in();
      for (const std::size_t index : {order[0], order[0], order[1], order[0], order[2]}) {
        EXPECT_EQ(peer.events.connection->phase(), ConnectionPhase::open);
        Data frame = from_listing("61 00000000 00000000 0000");
        Writer(MutableBytes(frame).subspan(5)).put(size | (index << 32U), 6);
        const Bytes rest = Bytes(whole).subspan(index * kFragmentBytes);
        std::copy_n(rest.begin(), std::min(rest.size(), kFragmentBytes), std::back_inserter(frame));
        peer.send_frames(frame);
      }
      Message message;
      ASSERT_TRUE(peer.events.connection->receive(message));
      EXPECT_EQ(message.bytes, whole);
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST(SteadyTraffic, AllocatesNothing) {
  StrictEvents server;
  StrictEvents client;
  const auto listener = Listener::create(PrivateKey::development(), {}, seed(1), server).value();
  const auto dialer = Dialer::create({}, PublicKey::development(), {}, seed(2), client).value();
  server.listener = listener.get();
  Capture up;
  Capture down;
  const Data payload(64);
  Message message;
  std::size_t received = 0;
  std::size_t when_warm = 0;
  for (int tick = 0; tick < 1000; ++tick) {
    const Instant now(tick * 16ms);
    if (tick == 500) when_warm = allocations();
    for (std::size_t i = 0; i < up.size(); ++i) listener->receive({}, up[i], now, down);
    up.clear();
    for (const auto& [end, sink] : {std::pair(&server, &down), std::pair(&client, &up)}) {
      if (end->connection == nullptr) continue;
      while (end->connection->receive(message)) ++received;
      end->connection->send(static_cast<LaneId>(tick % 4), payload).IgnoreError();
      end->connection->send_state(payload, now, *sink);
    }
    listener->poll(now, down);
    for (std::size_t i = 0; i < down.size(); ++i) dialer->receive(down[i], now, up);
    down.clear();
    dialer->poll(now, up);
  }
  EXPECT_GT(when_warm, 0U);
  EXPECT_EQ(allocations(), when_warm);
  EXPECT_GT(received, 1990U);
}

}  // namespace
}  // namespace tickwire::testing
