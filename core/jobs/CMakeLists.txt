posenc_library(jobs
  SOURCES describe.cc diagnose_job.cc embed_job.cc encode_job.cc job.cc
          placement.cc position_ids_job.cc received_tensor.cc result.cc store_jobs.cc
          table_job.cc token_reader.cc
          plot_header.cc plot_job.cc plot_labels.cc plot_plan.cc
  PUBLIC posenc::cache
  PRIVATE posenc::apply posenc::diagnose posenc::plot posenc::position_ids posenc::simd
          posenc::spec)
