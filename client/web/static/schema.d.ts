// The parts of proto/posenc/v1 that the page reads, as proto JSON. That leaves out a field that
// is zero or empty, and writes 64-bit integers, bytes and infinities as strings.

export type Real = number | string;

export interface Spec {
  sinusoidal?: object;
  grid?: { axes: { dim: number; length?: Real; normalize?: boolean }[] };
  rotary?: Rotary;
  alibi?: object;
  t5Buckets?: object;
}

export interface Rotary {
  pairing: string;
  base?: number;
  linear?: Scaling;
  dynamic?: Scaling;
  llama3?: Scaling;
  yarn?: Scaling;
  longrope?: Scaling;
}

export interface Scaling {
  factor: number;
  originalLength?: Real;
  maxLength?: Real;
  seqLen?: Real;
}

export interface Range {
  start: number;
  length: number;
}

export type Positions = { range: Range } | { reals: { values: number[] } };

export interface Description {
  summary: string;
  waves?: { wavelengths?: Real[] };
}

export interface Measurement {
  matrix?: string;
  recipes?: RecipeDrift[];
}

export interface RecipeDrift {
  recipe: string;
  maxErrors: Real[];
  rows?: string;
}

export interface CatalogEntry {
  name: string;
  format: string;
  parts?: string[];
  refusal?: string;
}

export interface ConfigValue {
  key: string;
  value: string;
}

export interface Model {
  modelType: string;
  format: string;
  kind?: string;
  spec?: Spec;
  summary?: string;
  maxLength?: string;
  embeddingScale?: number;
  softmaxScale?: number;
  layerTypes?: string[];
  layers?: { layers: number[]; layerType?: string; spec?: Spec }[];
  tensors?: { name: string; shape?: string[] }[];
  keysRead?: ConfigValue[];
  defaultsApplied?: ConfigValue[];
  notes?: string[];
  warnings?: string[];
}

export interface Comparison {
  same?: boolean;
  differences?: string[];
  notes?: string[];
}

export interface Extension {
  summary: string;
  fineTuning?: string;
  recommended?: string;
  methods?: ExtensionMethod[];
}

export interface ExtensionMethod {
  method: string;
  refusal?: string;
  slowdowns?: number[];
  changedPairs?: number[];
  unseenPairs?: number[];
  resolutionLoss?: number;
  amplitude?: number;
}

export interface Diagnosis {
  verdict: string;
  summary: string;
  findings?: { code: string; message: string }[];
  notes?: string[];
  spec?: Spec;

  errorMap?: ErrorMap;
}

export interface ErrorMap {
  rows: string;
  channels: string;
  rowsPerCell: string;
  channelsPerCell: string;
  errors: Real[];
}

/** The answer of each unary call. */
export interface Answers {
  "EncodingService/Describe": { encoding: Description };
  "EncodingService/ListModels": { models: CatalogEntry[] };
  "EncodingService/ResolveModel": Model;
  "EncodingService/CompareModels": Comparison;
  "EncodingService/PlanExtension": Extension;
  "InspectService/Measure": Measurement;
}
