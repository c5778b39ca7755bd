#pragma once

#include <fcntl.h>

#include <cerrno>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/input_file.hpp>
#include <millrace/core/os/lock.hpp>
#include <millrace/core/warning.hpp>
#include <string>
#include <utility>

#if defined(_WIN32)
#include <io.h>
#include <share.h>
#include <sys/stat.h>
#else
#include <sys/file.h>
#include <unistd.h>
#endif

namespace millrace::detail::os {

MILLRACE_API FileLock::FileLock(const std::filesystem::path& path) {
#if defined(_WIN32)
  descriptor_ = ::_wsopen(path.c_str(), _O_CREAT | _O_RDWR, _SH_DENYRW, _S_IREAD | _S_IWRITE);
  if (descriptor_ < 0 && !exists(path)) fail_file(path, "cannot write it: ", last_error());
  held_ = descriptor_ >= 0;
#else
  descriptor_ = ::open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_file(path, "cannot write it: ", last_error());
  held_ = ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  if (held_ || errno == EWOULDBLOCK) return;
  const std::string cause = last_error();
  ::close(std::exchange(descriptor_, -1));
  held_ = true;
  warn_file("no-file-lock", path, "its file system cannot lock it (", cause,
            "), so nothing stops another run from using the same folder; give each run a folder of its own, or use "
            "another file system");
#endif
}

MILLRACE_API FileLock::~FileLock() {
  if (descriptor_ < 0) return;
#if !defined(_WIN32)
  if (!fork_.in_child()) ::flock(descriptor_, LOCK_UN);  // closing is not enough while a forked child has a copy
#endif
  ::close(descriptor_);
}

}  // namespace millrace::detail::os
