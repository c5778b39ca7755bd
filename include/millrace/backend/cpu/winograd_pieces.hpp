#pragma once

#include <algorithm>
#include <array>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/winograd_transforms.hpp>

// Any filter is a sum of pieces of up to 3x3 taps, each over a shifted input. With a stride, the taps of a piece lie a
// stride apart, and so do the inputs that it reads: that is the polyphase split. The transform of a piece with fewer
// taps is zero at some points, and those products are left out.
namespace millrace::detail::cpu::winograd {

/// A number for each row of the points, and one for each column.
struct PointCounts {
  std::array<Index, input_size> down;
  std::array<Index, input_size> across;
};

/// The pieces along one axis, with the longest first.
class AxisPieces {
 public:
  struct Piece {
    Index first_tap = 0;  ///< the tap in the first of the piece's three slots, even if that slot is empty
    Interval slots{};     ///< the slots that hold taps

    /// The points at which the piece is not zero.
    Interval points() const { return {slots.begin, slots.end == filter_size ? input_size : input_size - 1}; }
  };

  static bool can_cut(const Sweep& sweep) {
    return sweep.taps > 0 && (sweep.stride == 1 || sweep.tap_step == 1) &&
           std::min(sweep.stride, sweep.taps) * divide_up(sweep.taps, filter_size * sweep.stride) <= max_count;
  }

  /// A single tap goes in the middle slot, because the first point needs only the first slot, and the last point needs
  /// only the last.
  explicit AxisPieces(const Sweep& sweep) {
    for (Index taps = filter_size; taps > 0; --taps) {
      const Index slot = taps == 1 ? 1 : 0;
      for (Index first = 0; first < sweep.taps; ++first) {
        const bool starts_piece = first / sweep.stride % filter_size == 0;
        if (starts_piece && std::min(filter_size, divide_up(sweep.taps - first, sweep.stride)) == taps)
          pieces_[to_size(count_++)] = {first - slot * sweep.stride, {slot, slot + taps}};
      }
      if (taps == 3) at_last_point_ = count_;
      if (taps == 2) at_first_point_ = count_;
    }
  }

  Index count() const { return count_; }
  const Piece& operator[](Index piece) const { return pieces_[to_size(piece)]; }

  /// How many pieces are not zero at each of the six points. They are the first ones.
  std::array<Index, input_size> counts() const {
    return {at_first_point_, count_, count_, count_, count_, at_last_point_};
  }

  /// The same for one piece alone.
  std::array<Index, input_size> counts(Index piece) const {
    const Interval nonzero = (*this)[piece].points();
    return {nonzero.begin == 0 ? 1 : 0, 1, 1, 1, 1, nonzero.end == input_size ? 1 : 0};
  }

  /// The sum of `counts` over the points.
  Index products() const { return at_first_point_ + (input_size - 2) * count_ + at_last_point_; }

 private:
  static constexpr Index max_count = 12;

  std::array<Piece, max_count> pieces_{};
  Index count_ = 0;
  Index at_first_point_ = 0;
  Index at_last_point_ = 0;
};

/// The pieces of one slice of a filter, counted row by row.
class Pieces {
 public:
  explicit Pieces(const Correlation& c) : y_(c.y), x_(c.x), down_(c.y), across_(c.x) {}

  Index count() const { return down_.count() * across_.count(); }
  Index across() const { return across_.count(); }

  /// The multiplications for a tile, an input channel and an output channel.
  Index products() const { return down_.products() * across_.products(); }

  /// How many rows and columns of pieces are not zero at each point, of all the pieces or of one.
  PointCounts counts() const { return {down_.counts(), across_.counts()}; }
  PointCounts counts(Index piece) const { return {down_.counts(piece / across()), across_.counts(piece % across())}; }

  /// A transformed square without the points at which a piece is zero, so that those are not written.
  template <class T>
  Square<T> needed_of(Square<T> square, Index piece) const {
    square.rows = down_[piece % count() / across()].points();
    square.columns = across_[piece % across()].points();
    return square;
  }

  /// How far a piece's input is shifted.
  Shift shift(Index piece) const {
    return {down_[piece / across()].first_tap * y_.tap_step, across_[piece % across()].first_tap * x_.tap_step};
  }

  /// A piece of a filter whose taps lie row by row, `tap_step` apart. The numbers of the pieces go on through the
  /// filter's slices.
  template <class T>
  Square<T> square(T* filter, Index piece, Index tap_step) const {
    const AxisPieces::Piece& rows = down_[piece % count() / across()];
    const AxisPieces::Piece& columns = across_[piece % across()];
    return {filter,
            ((piece / count() * y_.taps + rows.first_tap) * x_.taps + columns.first_tap) * tap_step,
            y_.stride * x_.taps * tap_step,
            x_.stride * tap_step,
            rows.slots,
            columns.slots};
  }

 private:
  Sweep y_;
  Sweep x_;
  AxisPieces down_;
  AxisPieces across_;
};

}  // namespace millrace::detail::cpu::winograd
