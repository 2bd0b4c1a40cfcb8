#include "jit/plan/plan_writer.h"

#include <utility>

#include "jit/plan/tidy.h"

namespace jitkeep {

Place PlanWriter::add_buffer(Buffer buffer, Extents strides) {
  plan_.buffers.push_back(std::move(buffer));
  return {.address = {.buffer = static_cast<std::uint32_t>(plan_.buffers.size() - 1)},
          .strides = std::move(strides)};
}

Place PlanWriter::parameter(std::size_t index, Extents strides) {
  return add_buffer(
      {.kind = Buffer::Kind::parameter, .parameter = static_cast<std::uint32_t>(index)},
      std::move(strides));
}

Place PlanWriter::scratch(const NodeType& type) {
  return add_buffer({.size = type.bytes(), .depth = depth_}, contiguous_strides(type.shape));
}

Place PlanWriter::constant(const Bytes& elements, const Extents& shape) {
  return add_buffer({.kind = Buffer::Kind::constant, .data = elements}, contiguous_strides(shape));
}

Place PlanWriter::repeated(const Bytes& element, std::size_t rank) {
  return constant(element, Extents(rank, 1));
}

Place PlanWriter::counting(const Extent& first, const Extents& shape) {
  Place place = add_buffer({.kind = Buffer::Kind::counting}, contiguous_strides(shape));
  place.address.offset = first;
  return place;
}

bool PlanWriter::is_flat(const Place& place, const Extents& shape) const {
  return plan_.buffers[place.address.buffer].kind != Buffer::Kind::counting &&
         place.strides == contiguous_strides(shape);
}

std::uint32_t PlanWriter::read(Stage& stage, DType dtype, const Place& place) const {
  const bool counts = plan_.buffers[place.address.buffer].kind == Buffer::Kind::counting;
  const auto input = static_cast<std::uint32_t>(stage.nest.inputs.size());
  stage.nest.inputs.push_back(
      {dtype, place.strides, counts ? Walk::Kind::counting : Walk::Kind::strided});
  stage.addresses.push_back(place.address);
  return append(stage, {.op = Op::argument, .dtype = dtype, .operands = {input}});
}

std::uint32_t PlanWriter::append(Stage& stage, Step step) {
  stage.nest.body.push_back(std::move(step));
  return static_cast<std::uint32_t>(stage.nest.body.size() - 1);
}

void PlanWriter::add(Stage stage, const Extents& shape, Place output,
                     std::span<const std::int64_t> reduced) {
  if (NodeType{.shape = shape}.is_empty()) return;
  Nest& nest = stage.nest;
  for (const Extent& extent : shape) nest.loops.push_back({.extent = extent});
  for (const std::int64_t axis : reduced) {
    nest.loops[axis].reduces = true;
    output.strides.insert(output.strides.begin() + axis, 0);
  }
  nest.output = {nest.body.back().dtype, std::move(output.strides),
                 nest.scatter ? Walk::Kind::indexed : Walk::Kind::strided};
  stage.addresses.push_back(std::move(output.address));
  simplify_loops(nest);
  plan_.program.emplace_back(std::move(stage));
}

void PlanWriter::copy(const NodeType& type, const Place& from, const Place& to) {
  if (from == to) return;
  Stage stage;
  read(stage, type.dtype, from);
  add(std::move(stage), type.shape, to);
}

void PlanWriter::add_control(Control<Address> control, const std::function<void()>& body,
                             const std::function<void()>& otherwise) {
  const std::size_t own = plan_.program.size();
  plan_.program.emplace_back();
  const auto added = [&] { return static_cast<std::uint32_t>(plan_.program.size() - own - 1); };
  ++depth_;
  body();
  control.body = added();
  otherwise();
  control.otherwise = added() - control.body;
  --depth_;
  plan_.program[own] = std::move(control);
}

void PlanWriter::repeat(const Extent& count, const std::function<void(const Extent&)>& body) {
  const std::uint32_t counter = plan_.symbol_count + depth_;
  add_control({.flow = Flow::repeat, .count = count}, [&] { body(Extent::symbol(counter)); });
}

void PlanWriter::repeat_while(const Place& flag, const std::function<void()>& body) {
  add_control({.flow = Flow::repeat_while, .flag = flag.address}, body);
}

void PlanWriter::branch(const Place& flag, const std::function<void(bool)>& part) {
  add_control(
      {.flow = Flow::branch, .flag = flag.address}, [&] { part(true); }, [&] { part(false); });
}

}  // namespace jitkeep
