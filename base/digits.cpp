#include "base/digits.h"

namespace cutape {

char* put_many_digits(char* at, std::uint64_t number) { return put_digits(at, number); }

}  // namespace cutape
