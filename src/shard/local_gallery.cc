#include "shard/local_gallery.h"

#include "shard/lanes.h"
#include "shard/shard.h"

namespace tickwire::shard {
namespace {

Task<absl::Status> at_once(absl::Status status) { co_return status; }

class ChannelLine final : public RoomLine {
 public:
  ChannelLine(Shard& shard, Channel channel) : shard_(shard), channel_(std::move(channel)) {}

  Task<absl::Status> send(LaneId lane, Payload&& message, Duration timeout) override {
    return moved() ? at_once(has_moved())
                   : channel_.send_payload(lane, std::move(message), timeout);
  }
  absl::Status try_send(LaneId lane, const Payload& message) override {
    return moved() ? has_moved() : channel_.try_send(lane, message);
  }
  absl::Status send_or_close(LaneId lane, const Payload& message) override {
    return moved() ? has_moved() : channel_.send_or_close(lane, message);
  }
  bool post_bulletin(Bytes bulletin) override {
    Connection* const connection = moved() ? nullptr : channel_.line().connection();
    return connection != nullptr &&
           connection->send(mail_lane(*connection, replication::MailLane::bulletins), bulletin)
               .ok();
  }
  bool try_receive(LaneId lane, Message& message) override {
    return !moved() && channel_.try_receive(lane, message);
  }
  void abort(CloseReason reason) override {
    if (!moved()) channel_.abort(std::move(reason));
  }

  [[nodiscard]] bool ending() const override { return moved() || !channel_.is_open(); }
  Admission& admission() override { return channel_.admission(); }
  [[nodiscard]] Address address() const override { return channel_.address(); }
  [[nodiscard]] ConnectionStats stats() const override { return channel_.stats(); }
  [[nodiscard]] const std::optional<CloseReason>& close_reason() const override {
    return moved() ? moved() : channel_.close_reason();
  }

 private:
  void set_out(Departure departure) override {
    shard_.send_off(*channel_.line().connection(), std::move(departure));
  }

  Shard& shard_;
  Channel channel_;
};

class LocalGallery final : public Gallery, private Audience {
 public:
  LocalGallery(Shard& shard, LiveRoom& room)
      : Audience(shard, room.listing(), 0, room.authority().uplink), room_(room) {}

  void show(const replication::Batch& batch, Instant /*next_due*/) override {
    send_state(batch);
    resume_reading();
  }
  void close(const CloseReason& reason) override { close_all(reason); }
  [[nodiscard]] bool emptied() const override { return closed() && clients() == 0; }

 private:
  void on_join(ViewerIndex /*viewer*/, Connection& /*connection*/, const Channel& channel,
               Stay stay) override {
    auto line = std::make_unique<ChannelLine>(shard(), channel);
    line->stay = std::move(stay);
    room_.authority().joining_lines.push_back(std::move(line));
    room_.stir();
  }
  void on_leave(ViewerIndex /*viewer*/, const CloseReason& /*reason*/) override {}
  bool on_messages(ViewerIndex viewer, PeerId peer) override {
    return shard().answers_on_arrival() && room_.authority().deliver_messages(viewer, peer);
  }

  LiveRoom& room_;
};

}  // namespace

std::unique_ptr<Gallery> make_local_gallery(Shard& shard, LiveRoom& room) {
  return std::make_unique<LocalGallery>(shard, room);
}

}  // namespace tickwire::shard
