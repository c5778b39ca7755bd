// A second translation unit: a definition that is not inline would fail to link.
#include <millrace/arrays.hpp>
#include <millrace/audio.hpp>
#include <millrace/gzip.hpp>
#include <millrace/image.hpp>
#include <millrace/interop.hpp>
#include <millrace/millrace.hpp>
#include <millrace/volume.hpp>
