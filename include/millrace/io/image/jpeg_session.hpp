#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>
#include <filesystem>
#include <millrace/core/error.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/index.hpp>

// libjpeg's headers need those above, and come in this order.
#include <jpeglib.h>
// (kept apart, so that they are not sorted)
#include <jerror.h>

namespace millrace::detail {

/// libjpeg's state for reading or writing, with its errors turned into exceptions.
template <class State>
class JpegSession : jpeg_error_mgr {
 public:
  explicit JpegSession(const std::filesystem::path& file) : jpeg_error_mgr(), file_(file) {
    state.err = jpeg_std_error(this);
    error_exit = &leave;
    emit_message = &on_message;
  }

  JpegSession(const JpegSession&) = delete;
  JpegSession& operator=(const JpegSession&) = delete;
  ~JpegSession() { jpeg_destroy(common()); }

  /// libjpeg leaves `calls` by a long jump, so they must hold nothing that has a destructor.
  [[gnu::noinline]] void run(FunctionRef<void()> calls) {
    if (setjmp(exit_) != 0) explain();
    calls();
  }

  /// Whether the data ended before its end marker.
  bool ran_out() const { return ran_out_; }

  State state{};
  Index unused_bytes = 0;  // bytes that stood before a marker, and that the decoder had no use for

 private:
  j_common_ptr common() { return reinterpret_cast<j_common_ptr>(&state); }

  [[noreturn]] static void leave(j_common_ptr from) { std::longjmp(static_cast<JpegSession*>(from->err)->exit_, 1); }

  /// libjpeg only warns of damage, and fills in grey.
  static void on_message(j_common_ptr from, int level) {
    const int code = from->err->msg_code;
    if (level >= 0) return;
    if (code == JWRN_JPEG_EOF) static_cast<JpegSession*>(from->err)->ran_out_ = true;
    if (code == JWRN_EXTRANEOUS_DATA) static_cast<JpegSession*>(from->err)->unused_bytes += from->err->msg_parm.i[0];
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) leave(from);
  }

  [[noreturn, gnu::cold]] void explain() {
    if (ran_out_) fail_file(file_, "its JPEG data is cut short, or damaged at its end");
    if (msg_code == JERR_BAD_PRECISION)
      fail_file(file_, "it is a ", msg_parm.i[0], "-bit JPEG, and only 8-bit ones can be read");
    if (msg_code == JERR_EMPTY_IMAGE)
      fail_file(file_, "its height is not in its header but in a DNL marker, which is not supported");
    std::array<char, JMSG_LENGTH_MAX> message{};
    format_message(common(), message.data());
    fail_file(file_, "libjpeg refuses it: ", static_cast<const char*>(message.data()));
  }

  const std::filesystem::path& file_;
  std::jmp_buf exit_{};
  bool ran_out_ = false;
};

}  // namespace millrace::detail
