#pragma once

// A stand whose worlds are used through the C interface.

#include <deque>

#include "c_api/client.h"
#include "interfaces.h"

namespace sweep {

inline void check(tw_status status) {
  if (status != TW_OK) throw std::runtime_error(tw_error_message());
}

template <typename T>
T* check(T* result) {
  if (result == nullptr) throw std::runtime_error(tw_error_message());
  return result;
}

using CSchema = std::unique_ptr<tw_schema, decltype(&tw_schema_destroy)>;

inline CSchema new_schema() { return {check(tw_schema_create()), tw_schema_destroy}; }

/// The stand makes and polls the server and the clients, and the game does all else in C.
class CStand {
 public:
  /// The schema must outlive it.
  explicit CStand(const CSchema& schema) : schema_(*schema) {}
  CStand(const CStand&) = delete;
  CStand& operator=(const CStand&) = delete;
  ~CStand() {
    for (tw_client& each : clients) std::ignore = each.client.release();
  }

  void add_clients(int count) {
    stand_.add_clients(count);
    for (const auto& client : stand_.clients().subspan(clients.size())) {
      tw_client& own = clients.emplace_back();
      own.client.reset(client.get());
      own.world = &client->add<tw_world>({.types = &schema_.types, .client = client.get()});
    }
  }

  using Test = std::function<bool(tw_world*)>;

  void prepare(const Test& holds) { stand_.prepare(in_turn(holds)); }
  void step(std::function<void()> change) { stand_.step(std::move(change)); }
  Cost finish(double job, const Test& holds) { return stand_.finish(job, in_turn(holds)); }

  tw_entity spawn(const tw_type* type, const void* value = nullptr, tw_entity parent = 0) const {
    const tw_spawn_options options{.size = sizeof options, .parent = parent};
    tw_entity entity = 0;
    check(tw_world_spawn(room, type, value, &options, &entity));
    return entity;
  }

  [[nodiscard]] std::vector<tw_peer> peers() const {
    std::vector<tw_peer> all(clients.size());
    std::size_t count = 0;
    check(tw_world_peers(room, all.data(), all.size(), &count));
    return all;
  }

 private:
  Stand::Test in_turn(const Test& holds) {
    return [this, &holds, next = std::size_t{0}](tw::Client& client) mutable {
      while (clients[next].client.get() != &client) next = (next + 1) % clients.size();
      return holds(clients[next].world);
    };
  }

  const tw_schema& schema_;
  Stand stand_{schema_.checked()};

 public:
  tw_world* const room = &stand_.world().add<tw_world>({.types = &schema_.types});
  std::deque<tw_client> clients;
  tw::Random& random = stand_.random;
};

}  // namespace sweep
