// Eager ops through cppflow's generated wrappers, which set every attribute that an op has.
#include <cppflow/cppflow.h>

#include <iostream>

using cppflow::tensor;

int main() {
  tensor x(std::vector<float>{3, 1, 4, 1, 5, 9}, {2, 3});
  tensor image = cppflow::reshape(x, {1, 2, 3, 1});
  tensor png = cppflow::encode_png(cppflow::cast(cppflow::reshape(x, {2, 3, 1}), TF_FLOAT, TF_UINT8));
  for (const tensor& result : {
           cppflow::mat_mul(x, x, false, true),
           cppflow::softmax(x / 2.0f),
           cppflow::arg_max(x, 1),
           cppflow::sum(x, 0),
           cppflow::concat_v2({x, x}, 0),
           cppflow::expand_dims(x, 0),
           cppflow::transpose(x, {1, 0}),
           cppflow::gather_v2(x, {2, 0}, 1, TF_FLOAT, TF_INT32, TF_INT32),
           cppflow::conv2_d(image, cppflow::fill({2, 2, 1, 1}, 0.5f), {1, 1, 1, 1}, "VALID", {}, {1, 1, 1, 1}),
           cppflow::resize_bilinear(image, {1, 2}),
           cppflow::decode_png(png),
           cppflow::string_join({tensor(std::string("a")), tensor(std::string("b"))}, "-"),
       })
    std::cout << result << std::endl;
  try {
    cppflow::mat_mul(x, x);
  } catch (const std::runtime_error&) {
    std::cout << "refused" << std::endl;
  }
}
