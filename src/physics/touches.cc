#include "physics/touches.h"

namespace tickwire::physics {

bool Touches::examined(const Touch& touch) const {
  const auto when = touch.contact.trigger ? &Examined::triggers_at : &Examined::collisions_at;
  const auto was = [&](BodySlot slot) {
    return examined_.has(slot) && examined_[slot].*when == tick_;
  };
  return was(touch.pair.a) || was(touch.pair.b);
}

// The hardest touch of a tick gives the point and the normal.
void Touches::merge_substeps() {
  std::sort(now_.begin(), now_.end(), [](const Touch& x, const Touch& y) {
    return x.pair == y.pair ? x.contact.impulse > y.contact.impulse : x.pair < y.pair;
  });
  std::size_t kept = 0;
  for (const Touch& touch : now_) {
    if (kept > 0 && now_[kept - 1].pair == touch.pair) {
      now_[kept - 1].contact.impulse += touch.contact.impulse;
    } else {
      now_[kept++] = touch;
    }
  }
  now_.resize(kept);
}

void Touches::lay_to_rest(const Touch& touch) {
  if (free_.empty()) {
    free_.push_back(dormant_.size());
    dormant_.emplace_back();
    reserve_for(free_, dormant_.size());
  }
  const std::size_t index = free_.back();
  free_.pop_back();
  dormant_[index] = {.touch = touch};
  for (const BodySlot slot : {touch.pair.a, touch.pair.b}) {
    const std::size_t next = std::exchange(examined_.reach(slot).first_dormant, index);
    dormant_[index].at(slot).next = next;
    if (next != kNone) dormant_[next].at(slot).previous = index;
  }
  reserve_for(stirred_, examined_.size());
}

void Touches::rouse(std::size_t index) {
  const Pair pair = before_.emplace_back(dormant_[index].touch).pair;
  for (const BodySlot slot : {pair.a, pair.b}) {
    const auto [previous, next] = dormant_[index].at(slot);
    (previous == kNone ? examined_[slot].first_dormant : dormant_[previous].at(slot).next) = next;
    if (next != kNone) dormant_[next].at(slot).previous = previous;
  }
  free_.push_back(index);
}

void Touches::rouse_examined() {
  const std::size_t awake = before_.size();
  for (const BodySlot slot : stirred_) {
    examined_[slot].stirred = false;
    for (std::size_t next = examined_[slot].first_dormant; next != kNone;) {
      const std::size_t index = std::exchange(next, dormant_[next].at(slot).next);
      if (examined(dormant_[index].touch)) rouse(index);
    }
  }
  stirred_.clear();
  if (before_.size() == awake) return;
  std::sort(before_.begin(), before_.end(),
            [](const Touch& x, const Touch& y) { return x.pair < y.pair; });
}

std::span<const Contact> Touches::end_tick() {
  events_.clear();
  merge_substeps();
  rouse_examined();
  const auto tell = [this](const Touch& touch, ContactPhase phase) {
    Contact& event = events_.emplace_back(touch.contact);
    event.phase = phase;
    if (phase == ContactPhase::exit) event.impulse = 0;
  };
  const auto lose = [&](const Touch& touch) {
    if (!examined(touch)) return lay_to_rest(touch);
    tell(touch, ContactPhase::exit);
  };
  auto old = before_.begin();
  for (const Touch& touch : now_) {
    while (old != before_.end() && old->pair < touch.pair) lose(*old++);
    const bool lasts = old != before_.end() && old->pair == touch.pair;
    if (lasts) ++old;
    tell(touch, lasts ? ContactPhase::stay : ContactPhase::enter);
  }
  std::for_each(old, before_.end(), lose);
  before_.swap(now_);
  now_.clear();
  ++tick_;
  return events_;
}

}  // namespace tickwire::physics
