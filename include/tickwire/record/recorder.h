#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "tickwire/world/commit.h"

namespace tickwire {

namespace recording {
class Spool;
}  // namespace recording

struct RecorderOptions {
  /// Only its owner may read a new file, since it holds what is hidden from players.
  std::string path;
  /// Without this, a file that is there already is left alone, and nothing is recorded.
  bool replace = false;
  /// The recording stops when more than this waits for the disk, beside its largest tick.
  std::size_t max_queued_bytes = std::size_t{64} << 20U;
  /// Has the world wait instead. It is for one in virtual time, which may outrun any disk.
  bool wait_for_disk = false;
};

struct RecorderStats {
  /// The newest tick that is in the file, and the file's size.
  Tick tick{};
  std::uint64_t bytes = 0;
  /// The file is closed, or was never opened.
  bool finished = false;
};

/// Writes all that an authority commits, and its calls, to a file:
///
///     world.add<Recorder>({.path = "match.twr"});
///
/// It may be added at any time, and records until it is stopped or the world ends. A thread of its
/// own encodes and writes. A fault is reported once, and ends the recording and nothing else.
class Recorder final : public Module {
 public:
  using Options = RecorderOptions;

  /// Throws `UsageError` on a client. If the file cannot be made, `status` says so at once.
  Recorder(World& world, const Options& options);
  /// Gives the disk a quarter of a second, and leaves any more to the thread. For a room, the
  /// server's pool waits in place of the shard, and the room has ended only after that.
  ~Recorder() override;

  /// Ends the recording with the next commit, and does not wait.
  void stop() { stopping_ = true; }
  /// Ends it with the last commit, and blocks until the file is closed or `timeout` has passed.
  absl::Status finish(Duration timeout = kForever);

  /// OK, or the fault that ended the recording.
  [[nodiscard]] absl::Status status() const;
  [[nodiscard]] RecorderStats stats() const;

  void run(Stage stage) override;

 private:
  void take(Commit& commit);
  void report_once(const absl::Status& status);

  World& world_;
  bool wait_for_disk_;
  bool stopping_ = false;
  bool reported_ = false;
  std::unique_ptr<recording::Spool> spool_;
  std::optional<CommitTap> tap_;
};

}  // namespace tickwire
