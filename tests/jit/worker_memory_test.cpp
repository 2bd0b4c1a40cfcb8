// No sanitizer sees into LLVM's archives, so the worker's use of memory is checked from outside.
#include <gmock/gmock.h>

#include <csignal>

#include <jitkeep/control.h>

#include "helpers/process.h"
#include "jit/worker/pool.h"
#include "support/files/file.h"
#include "support/files/install_layout.h"
#include "support/files/temporary_directory.h"
#include "traced.h"

namespace jitkeep::test {
namespace {

class WorkerMemory : public testing::Test {
 protected:
  /// The script starts in a folder of its own, where `worker` is the real one.
  worker::Pool pool_through(const std::string& script) const {
    const std::filesystem::path program = folder.path() / "start";
    std::filesystem::create_symlink(default_helper_directory() / worker::kMlirProgram,
                                    folder.path() / "worker");
    replace_file(program, "#!/bin/sh\ncd \"$(dirname \"$0\")\" && " + script);
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    return worker::Pool({.program = program, .idle_exit = kForever});
  }

  static constexpr const char* kTarget = "x86-64-v3";
  TemporaryDirectory folder;
};

TEST_F(WorkerMemory, IsUsedRightlyForEveryKindOfRequest) {
  if (run({"/bin/sh", "-c", "command -v valgrind"}).status != 0)
    GTEST_SKIP() << "there is no valgrind";
  // Valgrind cannot read clang's debugging information, and takes LLVM's bit fields for undefined.
  worker::Pool pool = pool_through(
      "strip --strip-debug -o stripped worker && exec valgrind -q --undef-value-errors=no "
      "--error-exitcode=9 --exit-on-first-error=yes ./stripped");
  const Body loop = [](Inputs in) {
    return fori_loop(
        0, 3, [&](const Tensor& i, const Tensor& x) { return sin(x) + sum(take(in[0], i, 0)); },
        in[0]);
  };
  const Bytes image =
      pool.ask(worker::CompileGraph{encode(graph_of(loop, {{3, 20}})), kTarget}).reply.image;
  EXPECT_THAT(pool.ask(worker::Disassemble{image}).reply, testing::HasSubstr("call"));
  const char* const module = R"(
    func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = math.sin %x : tensor<?xf32>
      return %y : tensor<?xf32>
    })";
  EXPECT_FALSE(pool.ask(worker::CompileMlir{"sine", module, kTarget}).reply.image.empty());
  EXPECT_EQ(pool.totals().started, 1U);
}

TEST_F(WorkerMemory, IsNotTouchedAgainAfterACrashByAnyHandler) {
  worker::Pool pool = pool_through("ln -s /proc/$$/status status && exec ./worker");
  pool.ask(worker::CompileGraph{encode(layer_graph()), kTarget});
  const Bytes status = read_file(folder.path() / "status").value();
  constexpr std::string_view kCaught = "SigCgt:";
  const auto caught =
      std::stoull(status.substr(status.find(kCaught) + kCaught.size()), nullptr, 16);
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS})
    EXPECT_EQ(caught >> (signal - 1) & 1U, 0U) << signal;
}

}  // namespace
}  // namespace jitkeep::test
