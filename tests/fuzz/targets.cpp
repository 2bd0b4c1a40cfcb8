// A fuzzer cannot guess a checksum, so inputs are sealed on their way to a decoder.
#include "targets.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <stdexcept>

#include "analysis/read_log.h"
#include "cache/bundle/reader.h"
#include "cache/diagnostics/journal.h"
#include "cache/disk/protocol.h"
#include "cache/remote/address.h"
#include "cache/remote/signer.h"
#include "cache/remote/wire.h"
#include "jit/cuda/cuda_image.h"
#include "jit/graph/graph.h"
#include "jit/mlir_image.h"
#include "jit/worker/protocol.h"
#include "support/process/channel.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::fuzz {
namespace {

void insist(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(promise);
}

class MemoryFile {
 public:
  explicit MemoryFile(ByteView content) { insist(write_all(file_, content), "there is memory"); }
  std::filesystem::path path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

 private:
  UniqueFd file_{memfd_create("input", MFD_CLOEXEC)};
};

template <class Record>
Target::Decoder decoder_of(const std::vector<Record>& examples) {
  Target::Decoder decoder{.read =
                              [](ByteView input) {
                                insist(encode(decode<Record>(input)) == input,
                                       "a value has one encoding");
                              },
                          .examples = {}};
  for (const Record& example : examples) decoder.examples.push_back(encode(example));
  return decoder;
}

Entry example_entry() {
  const EntryId id{.request = digest_of("request"), .variant = digest_of("variant")};
  return {
      .label = {.key = {id, "f", "(f32[3])", {{"argument 0", "f32[3]"}}, {{"target", "sm_90"}}}},
      .artifact = {id, Duration(5), "code"},
      .ir = "ir"};
}

Target entries() {
  const Entry entry = example_entry();
  const auto explain = [](ByteView input) {
    const auto keys = decode<std::vector<ReadableKey>>(input);
    if (keys.empty()) return;
    printable(explain_miss(keys[0], std::span(keys).subspan(1)).text + describe_variation(keys));
  };
  Journal journal;
  journal.add({"f", "(f32[3])", Cause::shape, "why"}, {{"axis 0"}});
  return {"entries",
          {decoder_of<Entry>({entry}),
           {[](ByteView input) { decode<Journal>(input).misses(); }, {encode(journal)}},
           decoder_of<Usage>({{.size = 5_KiB}}),
           decoder_of<History>({{.size = 5_KiB, .uses = {Duration(1), Duration(2)}}}),
           {[](ByteView input) { open_artifact(input, example_entry().artifact.id); },
            {seal_record(entry.artifact)}},
           {[](ByteView input) { remote::Signer("secret").check("name", input); },
            {remote::Signer("secret").sign("name", "content")}},
           {explain, {encode(std::vector{entry.label.key, ReadableKey()})}}}};
}

void read_frames(ByteView input) {
  auto [near, far] = Channel::socket_pair();
  send(far.get(), input.data(), input.size(), MSG_DONTWAIT);
  far = {};
  for (Channel channel(std::move(near)); channel.receive();) channel.release_message();
}

void read_redis_replies(ByteView input) {
  remote::ReplyReader reader;
  for (const ByteView part : {input.substr(0, input.size() / 2), input.substr(input.size() / 2)}) {
    reader.feed(part);
    while (reader.next()) continue;
  }
}

Target messages() {
  using namespace store;
  const Entry entry = example_entry();
  const Node node{.type = {DType::f32, {Extent::symbol(0)}}, .regions = {Region()}};
  return {
      "messages",
      {{read_frames, {Bytes("\2\0\0\0hi\0\0\0\0", 10)}},
       decoder_of<Request>({Hello(), Put{entry.label, "a", "ir"}, Erase{{entry.artifact.id}}}),
       decoder_of<Answer<Fetch>>({Fetch::Reply("artifact"), Failure{"no"}}),
       decoder_of<Answer<List>>({List::Reply{{entry.label, {}}}}),
       decoder_of<Answer<SendCommand>>({SendCommand::Reply{{{}, Status{{{"hits", 1}}, "lru"}}}}),
       decoder_of<Answer<GetRuns>>({GetRuns::Reply{{.id = {}, .snapshots = {{}}}}}),
       decoder_of<Command>({Report(), Configure{{{"JITKEEP_POLICY", "lru"}}}}),
       decoder_of<worker::Request>({worker::CompileMlir(), worker::CompileCuda()}),
       decoder_of<worker::Answer<worker::CompileCuda>>({worker::Compiled{"a", "b", {{}}}}),
       decoder_of<Region>({{.nodes = {node}, .results = {0}}}),
       {read_redis_replies, {"+OK\r\n:7\r\n$-1\r\n-ERR no\r\n*2\r\n$1\r\na\r\n$2\r\nbc\r\n"}}}};
}

void read_bundle(ByteView input) {
  const MemoryFile file(input);
  const bundle::Reader reader(file.path());
  reader.find(example_entry().artifact.id);
  reader.variants(example_entry().artifact.id.request);
  for (std::uint64_t position = 0; position < reader.size(); ++position) reader.entry_at(position);
}

/// A bundle before it is sealed. Its numbers are differences from the right ones.
struct Draft {
  struct Item {
    Entry entry;
    std::array<char, sizeof(bundle::Slot)> slot_flips{};
    static auto fields(auto& self) { return std::tie(self.entry, self.slot_flips); }
  };

  std::vector<Item> items;
  std::uint64_t count_flips = 0;
  std::uint64_t index_flips = 0;
  static auto fields(auto& self) {
    return std::tie(self.items, self.count_flips, self.index_flips);
  }

  Bytes sealed() const {
    using namespace bundle;
    Bytes records;
    Bytes slots;
    for (auto [entry, bits] : items) {
      Slot slot{.id = entry.artifact.id, .offset = kSealedSize<bundle::Header> + records.size()};
      const auto add = [&](const Bytes& record) {
        records += record;
        return static_cast<std::uint32_t>(record.size());
      };
      slot.label_size = add(seal_record(entry.label));
      slot.artifact_size = add(seal_record(entry.artifact));
      slot.ir_size = add(seal(kTextFormat, entry.ir));
      std::ranges::transform(bits, std::bit_cast<decltype(bits)>(slot), bits.begin(),
                             std::bit_xor());
      slots += seal_fixed(std::bit_cast<Slot>(bits));
    }
    return seal_fixed(bundle::Header{
               .count = items.size() ^ count_flips,
               .index = (kSealedSize<bundle::Header> + records.size()) ^ index_flips}) +
           records + slots;
  }
};

Target bundles() {
  const Draft draft{.items = {{example_entry()}, {example_entry()}}};
  return {"bundles",
          {{read_bundle, {draft.sealed()}},
           {[](ByteView input) { read_bundle(decode<Draft>(input).sealed()); }, {encode(draft)}}}};
}

void lay_out(const ScratchLayout& scratch) {
  scratch.lay_out(std::to_array<std::int64_t>({0, 7, 1LL << 40U}), [](std::int64_t /*offset*/) {});
}

void read_kernel_image(ByteView input) {
  KernelImage image = open_image(seal(KernelImage::kFormat, input));
  insist(image.entry < image.memory.size(), "the entry is inside");
  for (const auto& [offset, symbol] : image.pointers) {
    std::fill_n(image.memory.data() + offset, sizeof(void*), 0);
    library_of_import(symbol);
  }
  lay_out(image.scratch);
}

void read_cuda_image(ByteView input) {
  const CudaImage image = open_cuda_image(seal(CudaImage::kFormat, input));
  for (const CudaImage::Instruction& instruction : image.program) {
    if (const auto* const launch = std::get_if<CudaImage::Launch>(&instruction)) {
      insist(image.kernels.at(launch->kernel).parameter_sizes.size() == launch->operands.size(),
             "a launch fits its kernel");
    }
  }
  lay_out(image.scratch);
}

Target images() {
  const ScratchLayout scratch{64_KiB, {{Extent::symbol(1).quotient(2) * Extent::symbol(2)}}};
  const KernelImage kernel{Bytes(32, 'x'), 16, 0, {{16, "expf"}, {24, ""}}, scratch};
  CudaImage cuda;
  cuda.kernels = {{"k", "k", {8}}};
  cuda.program = {Control<CudaImage::Operand>{.body = 1, .count = 3},
                  CudaImage::Launch{.operands = {{}}}};
  cuda.scratch = scratch;
  const MlirImage::Value value{MlirImage::Value::Kind::array, {DType::f32, {3, 4}}};
  const auto repeat_lookups = [](ByteView input) {
    if (input.find(HeaderPlaces::kRoot) != ByteView::npos) return;  // It would read real files.
    const HeaderPlaces places{.in_memory = {{"a.h", "text"}}, .folders = {}};
    header_fields(places, HeaderScan(places).repeat(input));
  };
  return {"images",
          {{read_kernel_image, {encode(kernel)}},
           {read_cuda_image, {encode(cuda)}},
           decoder_of<MlirImage>({{seal_record(kernel), {{"f", {value}, {value}, ""}}}}),
           {repeat_lookups, {"0,m:a.h\ns:b/c.h\n"}}}};
}

void read_quantity(ByteView input) {
  const std::string_view text = unquoted(input);
  if (const auto size = parse_size(text, [] { return 1_GiB; })) format_size(*size);
  if (const auto count = parse_count(text)) format_count(*count);
  if (const auto time = parse_duration(text)) {
    insist(*time >= Duration::zero(), "a duration is never negative");
    format_duration(*time);
  }
  parse_switch(text);
  insist(printable(input).find('\x1b') == std::string::npos, "no escape reaches a terminal");
}

Target sizes() {
  return {"sizes",
          {{read_quantity, {"3.0GiB", "'2 gb'", "25%", "unlimited", "1.5e3 ms", "7 days", "on"}},
           {[](ByteView input) { remote::Address::parse(input).shown(); },
            {"redis://user:p%40ss@host:6379/2", "valkey://[::1]"}}}};
}

Target logs() {
  using namespace std::string_literals;
  Bytes utf16 = "\xFF\xFE";
  for (const char letter : "key\tbytes\tcompile_ms\na\t1\t2"s) utf16 += {letter, '\0'};
  return {"logs",
          {{[](ByteView input) { cachectl::read_access_log(MemoryFile(input).path()); },
            {"key,bytes,compile_ms\nk1,5440,16.09\n\"k,2\",1e3,0\n",
             "A title\r\nBytes;Key;compile ms;version\r\n1;a;2,5;1\r\nTotal;;\r\n", utf16}}}};
}

}  // namespace

bool Target::accepts(ByteView input) const {
  if (input.empty()) return false;
  try {
    decoders[static_cast<std::uint8_t>(input[0]) % decoders.size()].read(input.substr(1));
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<Bytes> Target::seeds() const {
  std::vector<Bytes> all;
  for (std::size_t i = 0; i < decoders.size(); ++i) {
    for (const Bytes& example : decoders[i].examples) all.push_back(static_cast<char>(i) + example);
  }
  return all;
}

std::span<const Target> targets() {
  static const std::array all{entries(), messages(), bundles(), images(), sizes(), logs()};
  return all;
}

}  // namespace jitkeep::fuzz
