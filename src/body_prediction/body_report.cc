#include "body_prediction/body_report.h"

#include <absl/strings/str_cat.h>

#include <bit>

namespace tickwire::detail {
namespace {

/// With every part present and exact.
constexpr std::size_t kMostBytesEach = 256;

/// Calls `number(double&, bool exact)` for the three or four parts of a vector.
void each_part(auto& vector, bool exact, auto number) {
  for (glm::length_t i = 0; i < vector.length(); ++i) number(vector[i], exact);
}

/// Calls `visit(vector, exact)` for each vector that may be left out when it is zero. The averages
/// only decide a tick of falling asleep, so floats do for them.
void each_motion(auto& body, auto visit) {
  auto& state = body.state;
  for (auto* part : {&state.velocity, &state.angular_velocity, &state.force, &state.torque})
    visit(*part, body.exact);
  for (auto* part : {&state.drift, &state.turn}) visit(*part, false);
}

}  // namespace

Bytes BodyReport::write(std::vector<std::byte>& buffer) const {
  buffer.resize(std::max(buffer.size(), (bodies.size() + 1) * kMostBytesEach));
  BitWriter out(buffer);
  const auto number = [&](double value, bool exact) {
    if (exact) return out.write_wide(std::bit_cast<std::uint64_t>(value), 64);
    out.write(std::bit_cast<std::uint32_t>(static_cast<float>(value)), 32);
  };
  out.write_varint(static_cast<std::uint64_t>(tick));
  out.write_varint(bodies.size());
  for (const ReportedBody& body : bodies) {
    out.write_varint(static_cast<std::uint64_t>(body.id));
    out.write_varint(body.teleports);
    out.write_varint(body.state.slow_steps);
    out.write(body.state.beat, 8);
    for (const bool flag : {body.exact, body.state.awake, body.state.restless}) out.write_bit(flag);
    each_part(body.state.position, body.exact, number);
    each_part(body.state.rotation, body.exact, number);
    each_motion(body, [&](const glm::dvec3& vector, bool exact) {
      out.write_bit(vector != glm::dvec3(0));
      if (vector != glm::dvec3(0)) each_part(vector, exact, number);
    });
  }
  return out.finish();
}

bool BodyReport::read(Bytes bytes) {
  BitReader in(bytes);
  const auto number = [&](double& value, bool exact) {
    value = exact ? std::bit_cast<double>(in.read_wide(64))
                  : std::bit_cast<float>(static_cast<std::uint32_t>(in.read(32)));
  };
  const std::uint64_t when = in.read_varint();
  const std::uint64_t size = in.read_varint();
  if (when > INT64_MAX / 4 || size > kMaxPredictedBodies) in.fail();
  tick = static_cast<Tick>(when);
  bodies.assign(in.failed() ? 0 : size, {});
  for (ReportedBody& body : bodies) {
    body.id = EntityId{in.read_varint()};
    body.teleports = static_cast<std::uint16_t>(in.read_varint());
    body.state.slow_steps = static_cast<std::uint32_t>(in.read_varint());
    body.state.beat = static_cast<std::uint8_t>(in.read(8));
    for (bool* flag : {&body.exact, &body.state.awake, &body.state.restless}) *flag = in.read_bit();
    each_part(body.state.position, body.exact, number);
    each_part(body.state.rotation, body.exact, number);
    each_motion(body, [&](glm::dvec3& vector, bool exact) {
      if (in.read_bit()) each_part(vector, exact, number);
    });
  }
  if (in.bits_left() >= 8) in.fail();
  if (in.failed()) bodies.clear();
  return !in.failed();
}

void check_body_prediction(bool complete, const BodyPredictionOptions& options) {
  if (!complete)
    throw UsageError("a body prediction lacks its physics, timeline or drive: give all three");
  if (!(options.reports_per_second >= 1)) {
    throw UsageError(
        absl::StrCat("reports_per_second is ", options.reports_per_second, ": give 1 or more"));
  }
}

}  // namespace tickwire::detail
