// The CPU's dense, convolution, recurrent and attention kernels.
#include <millrace/backend/cpu/products.ipp>

namespace millrace {

template void Cpu::gemm(const Gemm<float>&) const;
template void Cpu::convolve(const Convolution&, const float*, const float*, float*, const Epilogue<float>&,
                            const detail::OutputLayout<float>&, detail::WeightCache*,
                            const detail::PixelLoader<float>*) const;
template void Cpu::convolve_input_gradient(const Convolution&, const float*, const float*, float*,
                                           const Epilogue<float>&, const detail::OutputLayout<float>&,
                                           detail::WeightCache*) const;
template void Cpu::convolve_weight_gradient(const Convolution&, const float*, const float*, float*,
                                            const detail::PixelLoader<float>*) const;

template void Cpu::gemm(const Gemm<double>&) const;
template void Cpu::convolve(const Convolution&, const double*, const double*, double*, const Epilogue<double>&,
                            const detail::OutputLayout<double>&, detail::WeightCache*,
                            const detail::PixelLoader<double>*) const;
template void Cpu::convolve_input_gradient(const Convolution&, const double*, const double*, double*,
                                           const Epilogue<double>&, const detail::OutputLayout<double>&,
                                           detail::WeightCache*) const;
template void Cpu::convolve_weight_gradient(const Convolution&, const double*, const double*, double*,
                                            const detail::PixelLoader<double>*) const;

template void Cpu::recur<detail::Cell::lstm, false>(const detail::Recurrence<float>&) const;
template void Cpu::recur<detail::Cell::lstm, true>(const detail::Recurrence<float>&) const;
template void Cpu::recur<detail::Cell::gru, false>(const detail::Recurrence<float>&) const;
template void Cpu::recur<detail::Cell::gru, true>(const detail::Recurrence<float>&) const;
template void Cpu::recur<detail::Cell::lstm, false>(const detail::Recurrence<double>&) const;
template void Cpu::recur<detail::Cell::lstm, true>(const detail::Recurrence<double>&) const;
template void Cpu::recur<detail::Cell::gru, false>(const detail::Recurrence<double>&) const;
template void Cpu::recur<detail::Cell::gru, true>(const detail::Recurrence<double>&) const;

template void Cpu::add_weight_gradients(const detail::Recurrence<float>&,
                                        const detail::RecurrentWeightGradients<float>&) const;
template void Cpu::add_weight_gradients(const detail::Recurrence<double>&,
                                        const detail::RecurrentWeightGradients<double>&) const;

template void Cpu::attend<false>(const detail::Attention<float>&) const;
template void Cpu::attend<true>(const detail::Attention<float>&) const;
template void Cpu::attend<false>(const detail::Attention<double>&) const;
template void Cpu::attend<true>(const detail::Attention<double>&) const;

}  // namespace millrace
