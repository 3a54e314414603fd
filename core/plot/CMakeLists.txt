posenc_library(plot
  SOURCES axis.cc color_scale.cc error_map.cc figure.cc heatmap.cc indexed_png.cc numbers.cc
          overlay.cc panels.cc reduce.cc similarity.cc svg.cc value_summary.cc waves.cc
  PUBLIC posenc::apply posenc::base
  PRIVATE PkgConfig::png)
# The smoothing and the similarities are plain loops, which GCC leaves scalar at -O2.
target_compile_options(posenc_plot PRIVATE -ftree-vectorize)
