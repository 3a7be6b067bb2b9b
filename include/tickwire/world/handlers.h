#pragma once

// Gives the user's handlers and hooks, whatever their shape, the few shapes that the core calls.

#include <functional>
#include <type_traits>

#include "tickwire/world/peer.h"

namespace tickwire::detail {

struct Invocation {
  EntityRef target;
  Peer caller;
  std::byte* message = nullptr;
  std::byte* reply = nullptr;
};

using CallHandler = std::function<Task<absl::Status>(Invocation)>;
using RelayHook = std::function<bool(const Invocation&)>;
using CheckHook = std::function<bool(Record&, Peer, std::byte* proposed)>;
using RequestHook = std::function<void(Record&, Peer)>;
/// Gives an empty task if it has ended already. The arguments outlive the task.
using PeerHook = std::function<Task<>(Peer&, const CloseReason&)>;

template <typename T>
inline constexpr bool kIsTask = false;
template <typename T>
inline constexpr bool kIsTask<Task<T>> = true;

/// A handler's arguments, in a place that lasts for as long as a coroutine may refer to them.
template <typename Message>
struct Arguments {
  explicit Arguments(const Invocation& call)
      : caller(call.caller), message(value_at<Message>(call.message)) {}

  auto give(auto& function) { return function(caller, std::move(message)); }
  auto lend(auto& function) { return function(caller, message); }

  Peer caller;
  Message& message;
};

template <Targeted Message>
struct Arguments<Message> {
  explicit Arguments(const Invocation& call)
      : target(call.target.record()),
        caller(call.caller),
        message(value_at<Message>(call.message)) {}

  auto give(auto& function) { return function(target, caller, std::move(message)); }
  auto lend(auto& function) { return function(target, caller, message); }

  Ref<typename Message::Target> target;
  Peer caller;
  Message& message;
};

/// `Given` is how the handler gets its message.
template <typename Message, typename Handler, typename Given>
consteval void check_handler() {
  if constexpr (Targeted<Message>) {
    static_assert(
        std::is_invocable_v<Handler&, Ref<typename Message::Target>&, Peer&, Given>,
        "This call has a Target, so its handler takes (Ref<Target>, Peer caller, Message).");
  } else {
    static_assert(std::is_invocable_v<Handler&, Peer&, Given>,
                  "This call has no Target, so its handler takes (Peer caller, Message).");
  }
}

/// Stores what a handler gave.
template <typename Reply, typename Result>
absl::Status keep_result(Result result, [[maybe_unused]] std::byte* reply) {
  if constexpr (std::is_void_v<Reply>) {
    static_assert(std::is_same_v<Result, absl::Status>,
                  "This call has no Reply, so its handler gives nothing or an absl::Status.");
    return result;
  } else if constexpr (requires {
                         result.status().ok();
                         *result;
                       }) {
    if (!result.ok()) return result.status();
    value_at<Reply>(reply) = *std::move(result);
    return absl::OkStatus();
  } else {
    static_assert(std::is_assignable_v<Reply&, Result>,
                  "The handler must give the Reply, or an absl::StatusOr of it.");
    value_at<Reply>(reply) = std::move(result);
    return absl::OkStatus();
  }
}

template <typename Message, typename Handler>
struct HandlerOf {
  Handler handler;

  Task<absl::Status> operator()(Invocation call) {
    using Reply = ReplyOf<Message>;
    Arguments<Message> arguments(call);
    using Result = decltype(arguments.give(handler));
    constexpr bool kGivesNothing = std::is_void_v<Result> || std::is_same_v<Result, Task<>>;
    static_assert(std::is_void_v<Reply> || !kGivesNothing, "The handler must give the Reply.");
    if constexpr (std::is_void_v<Result>) {
      arguments.give(handler);
      co_return absl::OkStatus();
    } else if constexpr (!kIsTask<Result>) {
      co_return keep_result<Reply>(arguments.give(handler), call.reply);
    } else if constexpr (kGivesNothing) {
      Result task = arguments.give(handler);
      co_await task;
      co_return absl::OkStatus();
    } else {
      Result task = arguments.give(handler);
      auto result = co_await task;
      co_return keep_result<Reply>(std::move(result), call.reply);
    }
  }
};

template <typename Hook>
PeerHook peer_hook(Hook hook) {
  static_assert(
      std::is_invocable_v<Hook&, Peer&> || std::is_invocable_v<Hook&, Peer&, const CloseReason&>,
      "A join or leave hook takes (Peer). A leave hook may add a const CloseReason&.");
  return [call = std::move(hook)](Peer& peer, const CloseReason& reason) mutable -> Task<> {
    const auto run = [&] {
      if constexpr (std::is_invocable_v<Hook&, Peer&, const CloseReason&>) {
        return call(peer, reason);
      } else {
        return call(peer);
      }
    };
    if constexpr (kIsTask<decltype(run())>) {
      return run();
    } else {
      run();
      return {};
    }
  };
}

}  // namespace tickwire::detail
