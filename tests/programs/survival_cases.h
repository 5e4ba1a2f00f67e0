// Programs that hang, die, fork and otherwise make life hard for a recorder. They are built twice: on a real GPU, and
// on the stand-in. The file that includes this defines the functions of `gpu`.
#pragma once

#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include "tests/programs/cases.h"
#include "tests/programs/signal_deaths.h"

namespace gpu {
void init();
/// On stream 0 or 1. With -1 nanoseconds, the kernel faults.
void launch(int stream = 0, long nanoseconds = 1000);
/// Returns a way to launch that outlives the CUDA runtime, which crashes if it is called while it shuts down.
std::function<void(int stream)> lasting_launcher();
/// Returns whether all went well.
bool wait_for_all();
void wait_for_stream(int stream);
void call_profiler_api(bool start);
}  // namespace gpu

namespace survival {

constexpr long kSecond = 1'000'000'000;

inline void launch_many(int count, int stream = 0) {
  for (; count > 0; --count) gpu::launch(stream);
}

/// A range around one kernel.
inline void step(const std::string& name) {
  nvtxRangePushA(name.c_str());
  gpu::launch();
  gpu::wait_for_all();
  nvtxRangePop();
}

inline void hang(const Arguments& arguments) {
  const bool hung_first = arguments.at(0) == "first";
  gpu::init();
  nvtxRangePushA("train");
  launch_many(hung_first ? 0 : 1000);
  nvtxRangePushA("all-reduce");
  gpu::launch(0, 4 * kSecond);
  nvtxRangePop();
  launch_many(2);
  const auto other_stream = [&] {
    launch_many(hung_first ? 2000 : 1000, 1);
    gpu::wait_for_stream(1);
  };
  arguments.at(1) == "same-thread" ? other_stream() : std::thread(other_stream).join();
  std::printf("%d\n", getpid());
  gpu::wait_for_all();
}

inline void long_kernel(const Arguments& arguments) {
  gpu::init();
  gpu::launch(0, std::stol(arguments.at(0)) * kSecond);
  for (int left = 3; left > 0; --left) gpu::launch(0, kSecond / 100);
  launch_many(100, 1);
  std::puts("launched");
  gpu::wait_for_all();
}

inline void idle(const Arguments& arguments) {
  gpu::init();
  step("before");
  std::this_thread::sleep_for(std::chrono::seconds(std::stol(arguments.at(0))));
  launch_many(1000);
  gpu::wait_for_all();
}

inline void leave(const std::string& how) {
  static int* volatile nowhere = nullptr;
  if (how == "SIGTERM") kill(getpid(), SIGTERM);
  if (how == "SIGINT") kill(getpid(), SIGINT);
  if (how == "abort") std::abort();
  if (how == "segfault") *nowhere = 1;
  if (how == "_exit") _exit(3);
  if (how == "quick_exit") std::quick_exit(3);
  if (how == "exec") execlp("echo", "echo", "another", "program", nullptr);
  if (how == "failed-exec") std::printf("%d\n", execl("/nowhere", "nowhere", nullptr) == -1 ? errno : 0);
  if (how == "exit") std::exit(3);
  die_of_signal(how);
}

/// With "later", it first gives a recorder the time to write what it has.
inline void die(const Arguments& arguments) {
  gpu::init();
  nvtxRangePushA("open");
  launch_many(99);
  step("last");
  if (arguments.back() == "later") std::this_thread::sleep_for(std::chrono::seconds(1));
  leave(arguments.at(0));
  step("survived");
  nvtxRangePop();
}

inline struct sigaction replaced_action{};

inline void own_handler(const Arguments& arguments) {
  const auto install = [] {
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
      if ((replaced_action.sa_flags & SA_SIGINFO) != 0) replaced_action.sa_sigaction(signal, info, context);
      if (write(STDOUT_FILENO, "handled\n", 8) < 0) _exit(1);
    };
    sigaction(SIGTERM, &action, &replaced_action);
  };
  std::signal(SIGINT, SIG_IGN);
  if (arguments.at(0) == "before") install();
  gpu::init();
  step("first");
  if (arguments.at(0) == "after") install();
  raise(SIGTERM);
  raise(SIGINT);
  step("second");
}

inline void fault(const Arguments& /*unused*/) {
  gpu::init();
  launch_many(10);
  gpu::wait_for_all();
  launch_many(3);
  gpu::launch(0, -1);
  std::puts(gpu::wait_for_all() ? "well" : "faulted");
  std::exit(1);
}

inline void fork_child(const Arguments& arguments) {
  const bool before_cuda = arguments.at(0) == "before";
  nvtxDomainHandle_t domain = nvtxDomainCreateA("inherited");
  nvtxRangePushA("parent");
  if (!before_cuda) {
    gpu::init();
    step("first");
  }
  if (fork() == 0) {
    if (before_cuda) {
      gpu::init();
      step("child's kernel");
    }
    nvtxEventAttributes_t attributes{};
    attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
    attributes.message.ascii = "child";
    nvtxDomainMarkEx(domain, &attributes);
    std::printf("child pops %d\n", nvtxRangePop());
    leave(arguments.at(1));
  }
  int status = 0;
  wait(&status);
  // NOLINTNEXTLINE(bugprone-command-processor)
  std::printf("child ended with %d, and a shell with %d\n", status, std::system("exit 5"));
  if (before_cuda) {
    gpu::init();
    step("first");
  }
  step("second");
  nvtxRangePop();
}

inline void exit_while_launching(const Arguments& /*unused*/) {
  static std::atomic<int> launches = 0;
  gpu::init();
  for (int thread = 0; thread < 4; ++thread) {
    std::thread([thread, launch = gpu::lasting_launcher()] {
      while (true) {
        nvtxRangePushA("launch");
        launch(thread % 2);
        nvtxRangePop();
        ++launches;
        std::this_thread::yield();
      }
    }).detach();
  }
  while (launches < 200) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::this_thread::sleep_for(std::chrono::milliseconds(150));
  std::puts("leaving");
  std::exit(3);
}

/// Made before CUDA has started, and so destroyed after the exit handlers that CUDA's start registers.
inline struct Global {
  bool armed = false;
  ~Global() {
    if (armed) step("global's destructor");
  }
} global;

inline void static_destructors(const Arguments& /*unused*/) {
  gpu::init();
  global.armed = true;
  static const struct Local {
    ~Local() { step("local's destructor"); }
  } local;
  step("main");
}

inline void close_descriptors(const Arguments& /*unused*/) {
  nvtxMarkA("before");
  usleep(250'000);
  closefrom(3);
  // Some of these take the numbers that the recorder had.
  for (int opened = 0; opened < 950; ++opened) open("mine", O_WRONLY | O_CREAT | O_APPEND, 0600);
  usleep(250'000);
  gpu::init();
  step("after");
  usleep(250'000);
  std::printf("%ld bytes in my file\n", static_cast<long>(lseek(3, 0, SEEK_END)));
}

inline void main_thread_leaves(const Arguments& /*unused*/) {
  nvtxMarkA("main");
  std::thread([] {
    usleep(50'000);
    nvtxMarkA("last thread");
  }).detach();
  pthread_exit(nullptr);
}

/// Does a step for each line of its input, and prints the line when that is done.
inline void steps(const Arguments& /*unused*/) {
  gpu::init();
  nvtxRangePushA("whole run");
  for (std::string line; std::getline(std::cin, line); std::puts(line.c_str())) {
    if (line == "cudaProfilerStart" || line == "cudaProfilerStop") {
      gpu::call_profiler_api(line == "cudaProfilerStart");
    } else if (line.rfind("sleep ", 0) == 0) {  // NOLINT(modernize-use-starts-ends-with): nvcc builds it as C++17
      std::this_thread::sleep_for(std::chrono::milliseconds(std::stol(line.substr(6))));
    } else {
      step(line);
    }
  }
  nvtxRangePop();
}

/// Steps that are named for their number, with a pause of some microseconds after each.
inline void count(const Arguments& arguments) {
  gpu::init();
  nvtxNameOsThreadA(static_cast<unsigned>(gettid()), "counter");
  nvtxRangePushA("whole run");
  std::puts("counting");
  for (long number = 0; number < std::stol(arguments.at(0)); ++number) {
    nvtxRangePushA((std::to_string(number) + std::string(std::stoul(arguments.at(2)), ' ')).c_str());
    gpu::launch(0, 100);
    nvtxRangePop();
    std::this_thread::sleep_for(std::chrono::microseconds(std::stol(arguments.at(1))));
  }
  gpu::wait_for_all();
  nvtxRangePop();
  std::puts("counted");
}

/// Repeats `work`, and prints the peak of resident memory in bytes after a fifth of it, and at the end.
inline void watch_memory(long count, const std::function<void(long)>& work) {
  for (long done = 1; done <= count; ++done) {
    work(done);
    if (done != count / 5 && done != count) continue;
    std::ifstream status("/proc/self/status");
    long kilobytes = 0;
    for (std::string word; status >> word;) {
      if (word == "VmHWM:") status >> kilobytes;
    }
    std::printf("%ld\n", kilobytes * 1024);
  }
}

inline void unique_names(const Arguments& arguments) {
  watch_memory(std::stol(arguments.at(0)), [](long number) {
    nvtxRangePushA(("request " + std::to_string(number)).c_str());
    nvtxRangePop();
  });
}

inline void short_threads(const Arguments& arguments) {
  gpu::init();
  watch_memory(std::stol(arguments.at(0)), [](long number) {
    std::thread([&] {
      nvtxNameOsThreadA(static_cast<unsigned>(gettid()), ("task " + std::to_string(number)).c_str());
      step("task");
      usleep(200);
    }).join();
  });
}

inline Cases cases() {
  return {{"hang", hang},
          {"long-kernel", long_kernel},
          {"idle", idle},
          {"die", die},
          {"own-handler", own_handler},
          {"fault", fault},
          {"fork", fork_child},
          {"exit-while-launching", exit_while_launching},
          {"static-destructors", static_destructors},
          {"close-descriptors", close_descriptors},
          {"main-thread-leaves", main_thread_leaves},
          {"steps", steps},
          {"count", count},
          {"unique-names", unique_names},
          {"short-threads", short_threads}};
}

}  // namespace survival
