#include <future>
#include <random>

#include "analysis/diagnosis.h"
#include "fixture.h"
#include "helpers/eventually.h"
#include "helpers/sanitized.h"
#include "support/process/channel.h"
#include "support/process/child_process.h"

namespace jitkeep::test {
namespace {

using cachectl::Diagnosis;
using cachectl::Verdict;

/// Ten seconds of a process of 100 MB, with so many more MB outside its cache and in it.
Diagnosis diagnose(
    const std::function<double(double)>& outside,
    const std::function<double(double)>& cached = [](double) { return 0; }) {
  const auto bytes = [](double megabytes) {
    return ByteCount{static_cast<std::uint64_t>(megabytes * 1e6)};
  };
  std::vector<cachectl::Reading> readings;
  for (int tick = 0; tick < 370; ++tick) {
    const double t = tick * 0.027;
    readings.push_back({.seconds = t,
                        .own = bytes(100 + outside(t) + cached(t)),
                        .cache = bytes(cached(t)),
                        .limit = 1_GiB});
  }
  return cachectl::diagnose(readings);
}

double ramp(double t, double from, double to) {
  return std::clamp((t - from) / (to - from), 0.0, 1.0);
}

TEST(Diagnosis, TellsTheShapesOfGrowthApart) {
  const std::vector<std::tuple<const char*, Verdict, double (*)(double)>> cases{
      {"shrinking", Verdict::stable, [](double t) { return -t; }},
      {"a passing peak", Verdict::stable, [](double t) { return t > 4 && t < 6 ? 50.0 : 0; }},
      {"a swing that is kept", Verdict::stable,
       [](double t) { return t > 4 ? 9 : 30 * std::fmod(t, 0.3); }},
      {"an early step", Verdict::step, [](double t) { return 30 * ramp(t, 0.2, 0.3); }},
      {"a late step", Verdict::step, [](double t) { return 30 * ramp(t, 8, 8.1); }},
      {"a slow step", Verdict::step, [](double t) { return 30 * ramp(t, 1, 6); }},
      {"settling", Verdict::step, [](double t) { return 30 * (1 - std::exp(-t)); }},
      {"two steps", Verdict::step,
       [](double t) { return 9 * (ramp(t, 3, 3.1) + ramp(t, 7, 7.1)); }},
      {"a slow leak", Verdict::leak, [](double t) { return t / 20; }},
      {"a leak in lumps", Verdict::leak, [](double t) { return 8 * std::floor(t / 2); }},
      {"a late leak", Verdict::leak, [](double t) { return 20 * ramp(t, 6.5, 10); }},
      {"a leak and a step", Verdict::leak, [](double t) { return t / 2 + 200 * ramp(t, 5, 5.1); }},
      {"a leak that pins a swing", Verdict::leak,
       [](double t) { return std::max(t + 9 * std::fmod(3 * t, 1), t > 1 ? 10.0 : 0); }},
      {"a leak after a release", Verdict::leak, [](double t) { return t < 3 ? 80 : t; }}};
  for (const auto& [name, verdict, outside] : cases)
    EXPECT_EQ(diagnose(outside).verdict, verdict) << name;
}

TEST(Diagnosis, BlamesAFrameworksCacheOnlyAsFarAsItsCodeGrows) {
  const auto verdict = [](bool has_jax, int ticks_for_a_mapping) {
    std::vector<cachectl::Reading> readings(300);
    for (int tick = 0; cachectl::Reading& reading : readings) {
      reading = {.seconds = tick * 0.03,
                 .own = 100_MiB + 100_KiB * tick,
                 .code = {.mappings = tick / ticks_for_a_mapping}};
      ++tick;
    }
    return cachectl::diagnose(readings, {.jax = has_jax}).verdict;
  };
  EXPECT_EQ(verdict(true, 10), Verdict::cache);
  EXPECT_EQ(verdict(true, 100), Verdict::leak);
  EXPECT_EQ(verdict(false, 10), Verdict::leak);
}

/// Ten seconds in which the memory grows by 100 MiB, and code is generated up to that tick.
std::vector<cachectl::Reading> growing_beside_code(int last_tick_with_new_code) {
  std::vector<cachectl::Reading> readings(400);
  for (int tick = 0; cachectl::Reading& reading : readings) {
    const auto layout = static_cast<std::uint64_t>(std::min(tick, last_tick_with_new_code));
    reading = {.seconds = tick * 0.025,
               .own = 300_MiB + 256_KiB * tick,
               .code = {.mappings = 7, .size = 340_MiB, .layout = layout}};
    ++tick;
  }
  return readings;
}

TEST(Diagnosis, BlamesOneDnnOnlyWhileItGeneratesCodeAndTheGrowthIsFreeHeap) {
  const auto blamed = [](int last_tick_with_new_code, std::optional<ByteCount> freed_in_a_second) {
    cachectl::Frameworks frameworks{.onednn = true};
    for (int second = 0; freed_in_a_second && second <= 10; ++second) {
      frameworks.inspections.push_back({.seconds = second * 1.0,
                                        .own = 300_MiB + 10_MiB * second,
                                        .code = 340_MiB,
                                        .heap_free = *freed_in_a_second * second});
    }
    const Diagnosis found =
        cachectl::diagnose(growing_beside_code(last_tick_with_new_code), frameworks);
    return std::pair(found.verdict, found.framework);
  };
  EXPECT_THAT(blamed(400, 9_MiB), testing::Pair(Verdict::cache, "onednn"));
  EXPECT_THAT(blamed(400, std::nullopt), testing::Pair(Verdict::cache, "onednn"));
  EXPECT_THAT(blamed(400, 1_MiB), testing::Pair(Verdict::leak, ""));
  EXPECT_THAT(blamed(20, 9_MiB), testing::Pair(Verdict::leak, ""));
}

TEST(Diagnosis, BlamesCatalystOnlyAsFarAsItsClassesGrow) {
  const auto blamed = [](std::vector<cachectl::Inspection> inspections) {
    return cachectl::diagnose(growing_beside_code(0),
                              {.catalyst = true, .inspections = std::move(inspections)})
        .framework;
  };
  const auto with_classes = [&](std::uint64_t classes) {
    return blamed({{.own = 300_MiB}, {.seconds = 10, .own = 400_MiB, .catalyst_classes = classes}});
  };
  EXPECT_EQ(with_classes(10'000), "catalyst");
  EXPECT_EQ(with_classes(1000), "");
  EXPECT_EQ(blamed({}), "");
}

TEST(Diagnosis, SeesThroughSawteethAndNoise) {
  std::mt19937 random(1 + GTEST_FLAG_GET(random_seed));
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  std::map<std::string, int> wrong;
  for (int round = 0; round < 300; ++round) {
    const double swing = between(1, 40);
    const double period = between(0.1, 1.5);
    const double phase = between(0, 1);
    double held = 0;
    const auto noise = [&](double t) {
      if (round % 3 == 0 || between(0, 1) < 0.3) held = between(0, 1);
      return swing * (round % 3 == 2 ? std::fmod(t / period + phase, 1) : held);
    };
    const auto check = [&](Verdict verdict, const auto& outside, double cache_rate) {
      const auto sum = [&](double t) { return outside(t) + noise(t); };
      if (diagnose(sum, [&](double t) { return cache_rate * t; }).verdict != verdict)
        ++wrong[std::string(name_of(verdict))];
    };
    check(Verdict::stable, [](double) { return 0; }, 0);
    check(Verdict::cache, [](double t) { return t / 10; }, 1);
    check(
        Verdict::step,
        [&](double t) { return (2 + swing) * ramp(t, 3 + 4 * phase, 3.2 + 4 * phase); }, 0);
    check(Verdict::leak, [&](double t) { return (1 + swing / 10) * t; }, round % 2);
  }
  EXPECT_THAT(wrong, testing::Each(testing::Pair(testing::_, testing::Le(15))));
}

TEST(Diagnosis, JudgesEachAilmentAtEverySizeAndRate) {
  for (const double swing : {0, 2, 12}) {
    for (const double period : {0.2, 0.37, 0.6}) {
      for (const double size : {0.0, 0.3, 1.0}) {
        SCOPED_TRACE(testing::PrintToString(std::tuple(swing, period, size)));
        const auto teeth = [&](double t) { return swing * std::fmod(t / period, 1); };
        const auto step = [&](double t) {
          return teeth(t) + std::lerp(5, 40, size) * ramp(t, 2 + 2 * size, 2.01 + 2.6 * size);
        };
        const auto leak = [&](double t) { return teeth(t) + std::lerp(0.7, 3, size) * t; };
        const auto growing = [&](double t) { return std::lerp(0.3, 2, size) * t; };
        EXPECT_EQ(diagnose(teeth).verdict, Verdict::stable);
        EXPECT_EQ(diagnose(teeth, growing).verdict, Verdict::cache);
        EXPECT_EQ(diagnose(step).verdict, Verdict::step);
        EXPECT_EQ(diagnose(leak).verdict, Verdict::leak);
        EXPECT_EQ(diagnose(leak, growing).verdict, Verdict::leak);
      }
    }
  }
}

TEST(Diagnosis, GivesTheRateWithoutAStepAndSaysWhenItHasSeenTooLittle) {
  const Diagnosis leak = diagnose([](double t) { return 2 * t + 200 * ramp(t, 5, 5.1); });
  EXPECT_NEAR(static_cast<double>(leak.rate.value), 2e6, 2e5);
  EXPECT_EQ(leak.doubt, "");
  EXPECT_THAT(diagnose([](double t) { return 10 * std::fmod(t, 6); }).doubt,
              HasSubstr("too few of those swings"));
  EXPECT_THAT(diagnose([](double t) { return 10 * ramp(t, 9.2, 9.3); }).doubt,
              HasSubstr("very end"));
  EXPECT_THAT(cachectl::diagnose(std::array{cachectl::Reading()}).doubt,
              HasSubstr("too few readings"));
}

class Doctor : public Cachectl {
 protected:
  /// Watches a command from when it says that it is ready.
  json examine(std::vector<std::string> command) const {
    command.insert(command.begin(), {"JITKEEP_DIR=" + directory.string(), "JITKEEP_LOG=error"});
    const auto [ours, theirs] = Channel::socket_pair();
    const ChildProcess patient("/usr/bin/env", command, theirs);
    EXPECT_TRUE(eventually([&] { return patient.output().find("ready") != std::string::npos; }));
    const Finished finished =
        cachectl({"doctor", "--pid", std::to_string(patient.pid()), "--json"});
    const json result = json::parse(finished.out);
    EXPECT_EQ(finished.status, result["verdict"] == "leak" ? 1 : 0);
    return result;
  }

  /// The patients keep clear of the borderline cases, which the tests of Diagnosis cover.
  void expect_verdict(const std::string& ailment, const std::string& verdict) const {
    if (kSanitized) GTEST_SKIP() << "a sanitizer keeps memory that was freed";
    const auto watch = [&](const char* kind) {
      return examine({built("tests/jitkeep-test-patient"), ailment, kind});
    };
    auto busy = std::async(std::launch::async, watch, "busy");
    for (const json& result : {watch("plain"), busy.get()})
      EXPECT_EQ(result["verdict"], verdict) << result;
  }
};

TEST_F(Doctor, FindsAStableProcessStable) { expect_verdict("none", "stable"); }
TEST_F(Doctor, FindsAGrowingCache) { expect_verdict("cache", "cache"); }
TEST_F(Doctor, FindsAStep) { expect_verdict("step", "step"); }
TEST_F(Doctor, FindsALeak) { expect_verdict("leak", "leak"); }
TEST_F(Doctor, FindsALeakBesideAGrowingCache) { expect_verdict("leak and cache", "leak"); }

TEST_F(Doctor, TellsAStepFromALeakWithoutJitkeep) {
  if (run({"env", "perl", "-v"}).status != 0) GTEST_SKIP() << "there is no Perl";
  const auto perl = [&](const std::string& when) {
    return examine({"perl", "-e",
                    "$| = 1; print 'ready'; for (1..2000) { select undef, undef, undef, 0.05; push "
                    "@kept, 'x' x 3e5 if " +
                        when + " }"});
  };
  auto leak = std::async(std::launch::async, perl, "1");
  const json step = perl("$_ > 80 && $_ < 90");
  EXPECT_EQ(step["verdict"], "step") << step;
  EXPECT_EQ(step["uses_jitkeep"], false);
  EXPECT_EQ(leak.get()["verdict"], "leak");
}

TEST_F(Doctor, SplitsTheMemoryOfAProcessAndSaysThatAGlanceIsTooLittle) {
  call("norm", 3);
  const Array kept = Array::copy_of(std::vector<float>(1'000'000, 1), {1'000'000});
  const std::vector<std::string> words{"doctor", "--pid", std::to_string(getpid()), "--seconds",
                                       "100ms"};
  const json result = ask(words);
  EXPECT_EQ(result["seen_enough"], false);
  EXPECT_EQ(result["memory"]["cache"]["last"], runtime.stats().memory_bytes);
  EXPECT_NEAR(result["memory"]["arrays"]["last"].get<double>(), 4e6, 1e4);
  EXPECT_GT(result["memory"]["helpers"]["last"], 1e6);
  std::uint64_t sum = 0;
  for (const char* const part : {"cache", "arrays", "allocator_free", "rest"})
    sum += result["memory"][part]["last"].get<std::uint64_t>();
  EXPECT_EQ(result["memory"]["own"]["last"], sum);
  EXPECT_THAT(cachectl(words).out, HasSubstr("too little to be sure"));

  EXPECT_THAT(cachectl({"doctor", "--pid", "2147483647"}).err, HasSubstr("no running process"));
  EXPECT_EQ(cachectl({"doctor", "--seconds", "3"}).status, 2);
  EXPECT_EQ(cachectl({"doctor", "--pid", "1", "--seconds", "0"}).status, 2);
}

TEST_F(Doctor, ChecksTheInstallationAndNamesEachProblem) {
  EXPECT_EQ(ask({"doctor"})["ok"], true);
  EXPECT_FALSE(exists(directory));
  create_directory(directory);
  permissions(directory, std::filesystem::perms::all);
  const Finished broken = cachectl({"doctor"}, {{"JITKEEP_HELPER_DIR", folder / "none"},
                                                {"JITKEEP_CUDA_DIR", folder / "none"},
                                                {"JITKEEP_BUNDLES", folder / "absent.jkb"},
                                                {"JITKEEP_MEMORY_LIMIT", "1PB"}});
  EXPECT_EQ(broken.status, 1);
  for (const char* const words : {"other users can write", "jitkeep-store", "jitkeep-mlir",
                                  "no NVRTC", "absent.jkb", "can have only", "6 problems"})
    EXPECT_THAT(broken.out, HasSubstr(words));
}

}  // namespace
}  // namespace jitkeep::test
