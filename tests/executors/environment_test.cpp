// How the executors meet their surroundings: variables, compilers, folders and drivers. Each test
// runs user/main.c in a folder and an environment of its own.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;
using std::string;

string Read(const fs::path &path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

size_t Count(const string &text, const string &words) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(words, at)) != string::npos; at++) count++;
  return count;
}

testing::AssertionResult Says(const string &output, const string &words, size_t times = 2) {
  if (Count(output, words) == times) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "wanted " << times << " of \"" << words << "\" in:\n"
                                     << output;
}

std::vector<fs::path> Entries(const fs::path &folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

std::vector<char *> Pointers(std::vector<string> &texts) {
  std::vector<char *> pointers(texts.size() + 1);
  for (size_t k = 0; k < texts.size(); k++) pointers[k] = texts[k].data();
  return pointers;
}

class Environment : public testing::Test {
 protected:
  void SetUp() override {
    string pattern = testing::TempDir() + "adfold-test-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root = pattern;
    for (const char *folder : {"home", "tmp"}) fs::create_directory(root / folder);
    variables = {{"PATH", getenv("PATH")},
                 {"HOME", root / "home"},
                 {"TMPDIR", root / "tmp"},
                 {"OMP_NUM_THREADS", "1"}};
  }

  void TearDown() override {
    EXPECT_TRUE(Entries(root / "tmp").empty()) << "temporary files were left behind";
    fs::remove_all(root);
  }

  pid_t Start(std::vector<string> arguments, const string &output) {
    std::vector<string> settings;
    settings.reserve(variables.size());
    for (const auto &[name, value] : variables) settings.push_back((name + '=').append(value));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, root.c_str());
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = -1;
    posix_spawnp(&child, arguments[0].c_str(), &actions, nullptr, Pointers(arguments).data(),
                 Pointers(settings).data());
    posix_spawn_file_actions_destroy(&actions);
    return child;
  }

  static bool Succeeds(pid_t child) {
    int outcome = -1;
    return child > 0 && waitpid(child, &outcome, 0) == child && outcome == 0;
  }

  string Run(std::vector<string> arguments = {}) {
    arguments.insert(arguments.begin(), USER_PROGRAM);
    EXPECT_TRUE(Succeeds(Start(arguments, "output")));
    string output = Read(root / "output");
    EXPECT_TRUE(Says(output, "\n", 2)) << "only the program itself may print";
    return output;
  }

  string Script(const string &name, const string &commands) {
    std::ofstream(root / name) << "#!/bin/sh\n" << commands << "\n";
    fs::permissions(root / name, fs::perms::owner_all);
    return root / name;
  }

  fs::path root;
  std::map<string, string> variables;
};

TEST_F(Environment, TheDefaultExecutorIsAuto) {
  EXPECT_TRUE(Says(Run(), "right: auto ("));
  variables["ADFOLD_EXECUTOR"] = variables["ADFOLD_ISA"] = "";
  EXPECT_TRUE(Says(Run(), "right: auto ("));
}

TEST_F(Environment, AVariableChoosesTheExecutor) {
  for (const string name : {"reference", "auto", "simd", "jit"}) {
    variables["ADFOLD_EXECUTOR"] = name;
    EXPECT_TRUE(Says(Run(), "right: " + name));
  }
}

TEST_F(Environment, AnUnknownExecutorIsNamed) {
  for (const string &name : {string("SIMD"), string("%s%n"), "simd" + string(1000, 'd')}) {
    variables["ADFOLD_EXECUTOR"] = name;
    string output = Run();
    EXPECT_TRUE(Says(output, "AD_ERROR_EXECUTOR"));
    EXPECT_TRUE(Says(output, "no executor \"" + name.substr(0, 8)));
    EXPECT_TRUE(Says(output, "simd, jit, cuda or reference"));
  }
}

// Under Valgrind this process sees fewer instruction sets than its children do.
bool ProcessorHas(const string &isa) {
  string flags = Read("/proc/cpuinfo");
  if (isa == "avx512") return Count(flags, " avx512dq") > 0;
  return isa == "baseline" || (isa == "avx2" && Count(flags, " avx2") > 0);
}

TEST_F(Environment, AVariableChoosesAnInstructionSetThatTheProcessorHas) {
  for (const char *executor : {"simd", "jit"})
    for (const string isa : {"baseline", "avx2", "avx512", "neon -o x"}) {
      variables["ADFOLD_EXECUTOR"] = executor;
      variables["ADFOLD_ISA"] = isa;
      EXPECT_TRUE(Says(Run(), ProcessorHas(isa) ? string("right: ") + executor + " (" + isa
                                                : "ADFOLD_ISA is \"" + isa + '"'));
    }
}

class Jit : public Environment {
 protected:
  void SetUp() override {
    Environment::SetUp();
    cache = root / "home/.cache/adfold";
    variables["ADFOLD_EXECUTOR"] = "jit";
    variables["ADFOLD_CC"] = Script("counting-cc", "echo >>calls; exec '" C_COMPILER "' \"$@\"");
  }

  // Runs the program, which must be right, and gives how often it started the compiler.
  size_t Compilations(const std::vector<string> &arguments = {}) {
    fs::remove(root / "calls");
    EXPECT_TRUE(Says(Run(arguments), "right: jit"));
    return Read(root / "calls").size();
  }

  fs::path cache;
};

TEST_F(Jit, AMissingCompilerIsNamed) {
  variables["ADFOLD_CC"] = "no-such-cc";
  string output = Run();
  EXPECT_TRUE(Says(output, "AD_ERROR_EXECUTOR"));
  EXPECT_TRUE(Says(output, "cannot run the C compiler \"no-such-cc\" (No such file"));
  variables.erase("ADFOLD_CC");
  variables["PATH"] = root / "home";
  EXPECT_TRUE(Says(Run(), "cannot run the C compiler \"cc\""));
  variables["ADFOLD_EXECUTOR"] = "simd";
  EXPECT_TRUE(Says(Run(), "right: simd"));
}

TEST_F(Jit, ACompilerThatFailsIsQuotedAndLeavesNothing) {
  const std::pair<const char *, const char *> cases[] = {
      {"echo note; echo \"$1: error: no licence\" >&2; echo more; exit 1", "error: no licence)"},
      {"exit 0", "made no library"},
      {"echo half >\"$3\"; exit 1", "failed ("},
      {"echo text >\"$3\"", "cannot load what it compiled"}};
  for (const auto &[commands, words] : cases) {
    variables["ADFOLD_CC"] = Script("bad-cc", commands);
    EXPECT_TRUE(Says(Run(), words));
    EXPECT_TRUE(Entries(cache).empty());
  }
}

TEST_F(Jit, ACachedRunStartsNoCompiler) {
  size_t first = Compilations();
  EXPECT_GT(first, 1U);
  EXPECT_EQ(Entries(cache).size(), first);
  EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
  EXPECT_EQ(Compilations(), 0U);
}

TEST_F(Jit, AnotherCompilerDoesNotShareFiles) {
  size_t first = Compilations();
  fs::copy_file(variables["ADFOLD_CC"], root / "other-cc");
  variables["ADFOLD_CC"] = root / "other-cc";
  EXPECT_EQ(Compilations(), first);
}

TEST_F(Jit, VariablesMoveTheCache) {
  variables["XDG_CACHE_HOME"] = root / "xdg";
  size_t compilations = Compilations();
  EXPECT_EQ(compilations, Entries(root / "xdg/adfold").size());
  variables["ADFOLD_CACHE"] = "relative/folder/";
  EXPECT_EQ(Compilations(), compilations);
  EXPECT_EQ(compilations, Entries(root / "relative/folder").size());
  EXPECT_TRUE(Entries(root / "home").empty());
}

TEST_F(Jit, SixtyFourProcessesCompileEachKernelOnce) {
  std::vector<pid_t> children(64);
  for (size_t k = 0; k < children.size(); k++)
    children[k] = Start({USER_PROGRAM}, "output-" + std::to_string(k));
  for (size_t k = 0; k < children.size(); k++) {
    EXPECT_TRUE(Succeeds(children[k]));
    EXPECT_TRUE(Says(Read(root / ("output-" + std::to_string(k))), "right: jit"));
  }
  EXPECT_EQ(Read(root / "calls").size(), Entries(cache).size());
  for (const fs::path &file : Entries(cache)) EXPECT_EQ(file.extension(), ".so");
}

// Clang cannot wait for its linker if it inherits that.
TEST_F(Jit, TheCompilerDoesNotInheritAnIgnoredSigchld) {
  variables["USER_ALSO"] = "ignores SIGCHLD";
  variables["ADFOLD_CC"] = USER_PROGRAM;
  variables["USER_AS_COMPILER"] = C_COMPILER;
  EXPECT_TRUE(Says(Run(), "right: jit"));
}

TEST_F(Jit, TheCacheDropsWhatWasUsedLongestAgo) {
  Compilations();
  const auto now = fs::file_time_type::clock::now();
  const std::vector<fs::path> kernels = Entries(cache);
  for (const fs::path &file : kernels) fs::last_write_time(file, now - std::chrono::hours(9));
  auto plant = [&](const string &name, size_t bytes, int hours) {
    fs::create_directories((cache / name).parent_path());
    std::ofstream(cache / name) << string(bytes, 'x');
    for (const fs::path &path : {cache / name, (cache / name).parent_path()})
      fs::last_write_time(path, now - std::chrono::hours(hours));
    return cache / name;
  };
  const fs::path kept[] = {plant("v1-0000000000000001.cubin", 500000, 2),
                           plant("notes.so", 2000000, 9), plant("adfold-build-new/log", 1, 0)};
  const fs::path dropped[] = {plant("v1-0000000000000002.so", 500000, 3),
                              plant("v2-0000000000000003.so.lock", 0, 2),
                              plant("adfold-build-old/log", 1, 2).parent_path()};
  EXPECT_EQ(Compilations(), 0U);  // which counts as a use of the kernels
  variables["ADFOLD_CACHE_MB"] = "1";
  EXPECT_GT(Compilations({"twice"}), 0U);
  for (const fs::path &path : kernels) EXPECT_TRUE(fs::exists(path)) << path;
  for (const fs::path &path : kept) EXPECT_TRUE(fs::exists(path)) << path;
  for (const fs::path &path : dropped) EXPECT_FALSE(fs::exists(path)) << path;
}

TEST_F(Jit, ADamagedFileIsMadeAgain) {
  size_t count = Compilations();
  std::vector<fs::path> files = Entries(cache);
  ASSERT_GT(files.size(), 1U);
  string whole = Read(files[0]), flipped = whole;
  flipped[whole.size() / 4] ^= 1;
  for (const string &damaged : {string(), whole.substr(0, whole.size() / 3),
                                whole.substr(0, whole.size() - 1), flipped, Read(files[1])}) {
    std::ofstream(files[0]) << damaged;
    EXPECT_EQ(Compilations(), 1U);
    EXPECT_EQ(Compilations(), 0U);
  }
  EXPECT_EQ(Entries(cache).size(), count);
}

TEST_F(Jit, RunsWithoutAUsableHome) {
  std::ofstream(root / "file") << "not a folder";
  // Not even root can write under /proc, or under a file.
  for (const fs::path &home : {fs::path("/proc/self"), root / "file", root / "missing"}) {
    variables["HOME"] = home;
    EXPECT_GT(Compilations(), 0U);
  }
  EXPECT_FALSE(fs::exists(root / "missing"));
  variables.erase("HOME");
  EXPECT_GT(Compilations(), 0U);
}

TEST_F(Jit, RunsWhenItsCacheIsFull) {
  variables["ADFOLD_CC"] =
      Script("full-cc",
             "case $3 in */.cache/*) exit 1;; esac; echo >>calls; exec '" C_COMPILER "' \"$@\"");
  EXPECT_GT(Compilations(), 0U);
  EXPECT_TRUE(Entries(cache).empty());
}

TEST_F(Jit, NamesTheCureIfItCanWriteNowhere) {
  variables["HOME"] = variables["TMPDIR"] = "/proc/self";
  string output = Run();
  EXPECT_TRUE(Says(output, "AD_ERROR_EXECUTOR"));
  EXPECT_TRUE(Says(output, "cannot build in /proc/self"));
  EXPECT_TRUE(Says(output, "set ADFOLD_CACHE"));
}

TEST_F(Jit, AFolderThatOthersCanWriteIsNeitherReadNorWritten) {
  size_t count = Compilations();
  fs::remove(Entries(cache)[0]);
  for (fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(cache, fs::perms::owner_all | others);
    EXPECT_EQ(Compilations(), count);
    EXPECT_EQ(Entries(cache).size(), count - 1);
  }
}

TEST_F(Jit, AFolderOfAnotherUserIsNotRead) {
  size_t count = Compilations();
  if (chown(cache.c_str(), geteuid() + 1, getegid()) != 0) GTEST_SKIP() << "this needs root";
  EXPECT_EQ(Compilations(), count);
}

TEST_F(Jit, AFileThatOthersCanWriteIsNeitherLoadedNorMade) {
  mode_t before = umask(0);
  size_t count = Compilations();
  umask(before);
  EXPECT_EQ(Entries(cache).size(), count);
  EXPECT_EQ(Compilations(), 0U);
  fs::permissions(Entries(cache)[0], fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(Compilations(), 1U);
}

const char kOdd[] = "-o a b'\"; touch ran; $(touch ran) `touch ran` %s%n \\ @x \xc3\xa9";

TEST_F(Jit, OddCharactersInPathsStayText) {
  fs::rename(variables["ADFOLD_CC"], root / (string(kOdd) + "cc"));
  variables["ADFOLD_CC"] = root / (string(kOdd) + "cc");
  variables["ADFOLD_CACHE"] = string(kOdd) + "\n";
  size_t count = Compilations();
  EXPECT_EQ(Entries(root / variables["ADFOLD_CACHE"]).size(), count);
  EXPECT_EQ(Compilations(), 0U);
  variables["ADFOLD_CC"] = "touch ran";
  EXPECT_TRUE(Says(Run(), "cannot run the C compiler \"touch ran\""));
  EXPECT_FALSE(fs::exists(root / "ran"));
}

TEST_F(Jit, AFolderWhoseNameTheLoaderWouldExpandIsLeftAlone) {
  size_t count = Compilations();
  variables["ADFOLD_CACHE"] = root / "$LIB";
  EXPECT_EQ(Compilations(), count);
  EXPECT_TRUE(Entries(root / "$LIB").empty());
}

TEST_F(Jit, APrimitivesNameDoesNotReachTheSource) {
  EXPECT_GT(Compilations({"*/\n#error marker\n\"); marker(); /*"}), 0U);
  for (const fs::path &file : Entries(cache)) EXPECT_EQ(Count(Read(file), "marker"), 0U);
  EXPECT_EQ(Compilations({kOdd}), 0U);
}

class Auto : public Jit {
 protected:
  void SetUp() override {
    Jit::SetUp();
    variables.erase("ADFOLD_EXECUTOR");
  }
};

TEST_F(Auto, AShortProgramStartsNoCompilerAndMakesNoFile) {
  EXPECT_TRUE(Says(Run(), "right: auto"));
  EXPECT_FALSE(fs::exists(root / "calls"));
  EXPECT_TRUE(Entries(root / "home").empty());
}

TEST_F(Auto, AHotKernelIsCompiledAndTheNextProcessHasItAtOnce) {
  variables["USER_ALSO"] = "gets hot, and settles";
  EXPECT_EQ(Run(), "  interpreted, as its compiler has not yet finished\n  compiled\n");
  EXPECT_EQ(Run(), "  compiled\n  compiled\n");
  EXPECT_EQ(Read(root / "calls").size(), 1U);
  EXPECT_EQ(Entries(cache).size(), 1U);
}

TEST_F(Auto, CompilesWithoutACacheAndWithSigchldIgnored) {
  variables["USER_ALSO"] = "ignores SIGCHLD, gets hot, and settles";
  variables["HOME"] = "/proc/self";
  EXPECT_TRUE(Says(Run(), "  compiled\n", 1));
}

TEST_F(Auto, GoesOnWithoutACompilerAndSaysWhy) {
  variables["USER_ALSO"] = "gets hot, and settles";
  variables["ADFOLD_CC"] = "no-such-cc";
  EXPECT_TRUE(Says(Run(), "interpreted, as it cannot run the C compiler \"no-such-cc\""));
  variables["ADFOLD_CC"] = Script("bad-cc", "echo error: no licence; exit 1");
  EXPECT_TRUE(Says(Run(), "failed (error: no licence)", 1));
  EXPECT_TRUE(Entries(cache).empty());
}

TEST_F(Auto, AProgramThatEndsFirstLeavesNoCompilerAndNoFile) {
  variables["USER_ALSO"] = "gets hot, and waits for the file";
  variables["ADFOLD_CC"] = Script(
      "slow-cc", "touch \"$TMPDIR/part.o\"; sleep 1000 & echo $! >pid; mv pid started; wait");
  EXPECT_TRUE(Says(Run(), "has not yet finished"));
  EXPECT_TRUE(Entries(cache).empty());
  const fs::path status = "/proc/" + std::to_string(std::stoi(Read(root / "started"))) + "/stat";
  auto is_gone = [&] { return Count(Read(status), " Z ") > 0 || !fs::exists(status); };
  for (int tries = 0; tries < 1000 && !is_gone(); tries++) usleep(10000);
  EXPECT_TRUE(is_gone()) << Read(status);
}

TEST_F(Auto, AChildThatIsForkedDuringACompilationGetsTheCode) {
  variables["USER_ALSO"] = "gets hot, waits for the file, forks, and settles";
  // The sanitizers would blame the child for its parent's threads, and for OpenMP's memory.
  variables["ASAN_OPTIONS"] = "detect_leaks=0";
  variables["TSAN_OPTIONS"] = "report_thread_leaks=0";
  variables["ADFOLD_CC"] =
      Script("slow-cc", "echo >>calls; touch started; sleep 0.3; exec '" C_COMPILER "' \"$@\"");
  EXPECT_TRUE(Says(Run(), "  compiled\n", 1));
  EXPECT_EQ(Read(root / "calls").size(), 1U);
  EXPECT_EQ(Entries(cache).size(), 1U);
}

TEST_F(Auto, ProcessesThatStartTogetherCompileOnce) {
  variables["USER_ALSO"] = "gets hot, and settles";
  std::vector<pid_t> children(16);
  for (size_t k = 0; k < children.size(); k++)
    children[k] = Start({USER_PROGRAM}, "output-" + std::to_string(k));
  for (size_t k = 0; k < children.size(); k++) {
    EXPECT_TRUE(Succeeds(children[k]));
    EXPECT_GT(Count(Read(root / ("output-" + std::to_string(k))), "  compiled\n"), 0U);
  }
  EXPECT_EQ(Read(root / "calls").size(), 1U);
}

class StandIn : public Environment {
 protected:
  void SetUp() override {
    Environment::SetUp();
    variables["ADFOLD_EXECUTOR"] = "cuda";
    variables["LD_LIBRARY_PATH"] = root.string() + ":" STAND_IN_FOLDER;
    Hide("libnvrtc.so");
  }

  // The loader stops at an empty file, so this hides a library that is installed too.
  void Hide(const char *library) { std::ofstream(root / library).flush(); }

  void ExpectRefusal(const string &cause) {
    string output = Run();
    EXPECT_TRUE(Says(output, "AD_ERROR_EXECUTOR"));
    EXPECT_TRUE(Says(output, cause));
  }
};

TEST_F(StandIn, RunsAndFreesAllThatItTook) {
  EXPECT_TRUE(Says(Run(), "right: cuda (stand-in 0, sm_90)"));
}

TEST_F(StandIn, ASecondProcessCompilesOnlyWhatTheCacheHasLost) {
  Run();
  std::vector<fs::path> cubins = Entries(root / "home/.cache/adfold");
  ASSERT_GT(cubins.size(), 1U);
  Hide("libnvrtc.so.12");
  variables["STAND_IN_NO_COMPILER"] = "1";
  EXPECT_TRUE(Says(Run(), "right"));
  for (const fs::path &cubin : cubins) fs::resize_file(cubin, 20);
  ExpectRefusal("NVRTC failed");
  variables.erase("STAND_IN_NO_COMPILER");
  EXPECT_TRUE(Says(Run(), "right"));
}

TEST_F(StandIn, AMissingDriverIsNamed) {
  Hide("libcuda.so.1");
  ExpectRefusal("there is no NVIDIA driver");
}

TEST_F(StandIn, AMissingDeviceIsNamed) {
  variables["STAND_IN_NO_DEVICE"] = "1";
  ExpectRefusal("there is no usable GPU (no device)");
}

TEST_F(StandIn, AMissingNvrtcIsNamed) {
  for (const char *library : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}) Hide(library);
  ExpectRefusal("there is no NVRTC");
}

TEST_F(StandIn, NvrtcIsChosenForTheGpuAndTheDriver) {
  for (const string architecture : {"60", "70", "89"}) {
    variables["STAND_IN_SM"] = architecture;
    EXPECT_TRUE(Says(Run(), "right: cuda (stand-in 0, sm_" + architecture));
  }
  variables["STAND_IN_SM"] = "110";
  variables["STAND_IN_DRIVER"] = "12080";
  ExpectRefusal("NVRTC 13 is too new for the driver, which is for CUDA 12");
  ExpectRefusal("NVRTC 12 cannot compile for sm_110");
  variables.erase("STAND_IN_SM");
  EXPECT_TRUE(Says(Run(), "right: cuda"));
}

TEST_F(StandIn, TheExecutorDoesNotOpenUnlessAKernelLoads) {
  variables["STAND_IN_NO_LOADER"] = "1";
  ExpectRefusal("the cuda executor cannot run: CUDA failed: no module");
}

// These run on a GPU, and on the stand-in.
class GpuProcess : public Environment {
 protected:
  void SetUp() override {
    Environment::SetUp();
    variables["ADFOLD_EXECUTOR"] = "cuda";
    if (const char *path = getenv("LD_LIBRARY_PATH")) variables["LD_LIBRARY_PATH"] = path;
    const string output = Run();
    if (Count(output, "cannot run") > 0) GTEST_SKIP() << output;
  }
};

TEST_F(GpuProcess, AfterItsContextIsResetOldTapesSaySoAndNewOnesWork) {
  variables["USER_ALSO"] = "resets the context";
  EXPECT_TRUE(Says(Run(), "GPU 0 was reset", 1));
  variables["USER_ALSO"] = "resets the context, and makes another tape";
  EXPECT_TRUE(Says(Run(), "right: cuda"));
}

TEST_F(GpuProcess, AForkedChildIsToldWhyItHasNoGpu) {
  for (const char *also : {"forks", "forks, and makes another tape"}) {
    variables["USER_ALSO"] = also;
    EXPECT_TRUE(Says(Run(), "CUDA does not survive a fork", 1));
  }
}

TEST_F(StandIn, AFailedCompilationQuotesTheLog) {
  Hide("libnvrtc.so.12");
  variables["STAND_IN_ALSO"] = "./nothing";
  ExpectRefusal("NVRTC failed for sm_90: cannot load ./nothing");
}

TEST_F(StandIn, MemoryMayRunOutAtAnyAllocation) {
  int allocation = 1;
  for (;; allocation++) {
    variables["STAND_IN_FULL_AT"] = std::to_string(allocation);
    string output = Run();
    if (output.rfind("right", 0) == 0) break;  // the first round had no more to refuse
    EXPECT_TRUE(Says(output, "AD_ERROR_MEMORY", 1));
    EXPECT_TRUE(Says(output, "the GPU's memory ran out", 1));
    ASSERT_TRUE(Says(output, "\nright: cuda", 1)) << "at allocation " << allocation;
  }
  EXPECT_GT(allocation, 3);
}

}  // namespace
