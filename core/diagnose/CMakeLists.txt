posenc_library(diagnose
  SOURCES
    agenda.cc comparison.cc damage_findings.cc dump.cc embeddings.cc embeddings_check.cc
    embeddings_findings.cc examination.cc expectation.cc finding.cc formula.cc
    frequency_findings.cc header_checks.cc health.cc identify.cc inquiry.cc misshapen.cc
    noise_guard.cc phases.cc position_findings.cc precision.cc reference.cc rotation.cc
    round_numbers.cc row_explainer.cc rows.cc slip_explainer.cc spec_neighbours.cc
    spectra.cc table_check.cc tally.cc token_setting.cc variants.cc wave_explainer.cc
    wave_model.cc wave_search.cc
  PUBLIC posenc::tensor
  PRIVATE posenc::cache posenc::exact)
