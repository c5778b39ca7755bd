#pragma once

#include <millrace/predict.hpp>

// The network of classify_folder and cross_validate. They share it, so that classify_folder can predict with a model
// that cross_validate has trained.
namespace example {

template <int Filters>
using PictureBlock = millrace::Sequential<millrace::Conv2d<Filters, 3, millrace::NoBias, millrace::FanInUniform>,
                                          millrace::BatchNorm, millrace::ReLU, millrace::MaxPool<2>>;

using PictureNet =
    millrace::Sequential<PictureBlock<32>, PictureBlock<64>, PictureBlock<96>, millrace::Flatten,
                         millrace::Dropout<0.2>, millrace::Dense<millrace::dynamic, millrace::FanInUniform>>;

/// The picture's size and channels, and the number of classes, are found at run time.
template <class Backend>
using PictureClassifier =
    millrace::Model<millrace::Input<millrace::dynamic, millrace::dynamic, millrace::dynamic>, PictureNet, Backend>;

}  // namespace example
