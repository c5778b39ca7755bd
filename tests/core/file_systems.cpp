#if defined(__linux__)
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <millrace/core/os/files.hpp>
#include <millrace/core/os/lock.hpp>
#include <optional>
#include <thread>

#include "support/checks.hpp"
#include "support/forked.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace file_systems_tests {

namespace {

namespace fs = std::filesystem;
namespace os = mr::detail::os;

/// Runs `action` on a thread on which one system call fails, as it does on some file systems. An emulator may have no
/// seccomp, and then nothing runs.
void with_failing_call(unsigned call, unsigned error, const auto& action) {
  std::jthread([&] {
    std::array<sock_filter, 4> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                      {BPF_JMP | BPF_JEQ, 0, 1, call},
                                      {BPF_RET, 0, 0, SECCOMP_RET_ERRNO | error},
                                      {BPF_RET, 0, 0, SECCOMP_RET_ALLOW}}};
    const sock_fprog filter{steps.size(), steps.data()};
    const bool installed =
        ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
    WARN(installed);
    if (installed) action();
  }).join();
}

}  // namespace

TEST_CASE("a file that is replaced keeps its permissions") {
  const test::ScratchFolder folder;
  const auto file = folder.write("model", "old");
  os::write_file(folder / "new", "new");
  CHECK(fs::status(folder / "new").permissions() == fs::status(file).permissions());
  for (const auto mode : {fs::perms{0600}, fs::perms{0666}, fs::perms{0440}}) {
    fs::permissions(file, mode);
    CHECK_SILENT(os::write_file(file, "new"));
    CHECK(fs::status(file).permissions() == mode);
  }
}

TEST_CASE("a save leaves alone the temporary files of another process with the same id") {
  const test::ScratchFolder folder;
  std::optional<os::AtomicFile> first(folder / "model");
  const fs::path used = fs::directory_iterator(folder.path())->path();
  const std::string stem = used.stem().string();
  const int serial = std::stoi(stem.substr(stem.rfind('-') + 1));
  const auto name = [&](int later) {
    return mr::detail::text(stem.substr(0, stem.rfind('-') + 1), serial + later, ".partial");
  };
  first->commit();
  for (const int later : {0, 1, 2}) folder.write(name(later), "theirs");
  first.reset();

  os::write_file(folder / "model", "ours");
  CHECK(folder.read("model") == "ours");
  for (const int later : {0, 1, 2}) CHECK(folder.read(name(later)) == "theirs");
}

TEST_CASE("a file system that cannot sync is saved to with a warning, but a failed sync is an error") {
  const test::ScratchFolder folder;
  with_failing_call(SYS_fsync, EINVAL, [&] {
    CHECK_WARNS("[no-file-sync]", os::write_file(folder / "model", "new"));
    CHECK(folder.read("model") == "new");
  });
  with_failing_call(SYS_fsync, EIO, [&] {
    CHECK_FAILS(mr::FileError, "cannot write it: Input/output error", os::write_file(folder / "model", "newer"));
    CHECK(folder.read("model") == "new");
  });
}

TEST_CASE("a file system that cannot lock is used with a warning") {
  const test::ScratchFolder folder;
  CHECK_SILENT(os::FileLock(folder / "lock"));
  with_failing_call(SYS_flock, ENOLCK, [&] {
    bool held = false;
    CHECK_WARNS("[no-file-lock]", held = os::FileLock(folder / "lock").held());
    CHECK(held);
  });
}

TEST_CASE("a forked child does not release its parent's lock") {
  const test::ScratchFolder folder;
  std::optional<os::FileLock> lock(folder / "lock");
  CHECK(test::holds_in_child([&] { return lock.reset(), true; }));
  CHECK_FALSE(os::FileLock(folder / "lock").held());
  lock.reset();
  CHECK(os::FileLock(folder / "lock").held());
}

}  // namespace file_systems_tests
#endif
