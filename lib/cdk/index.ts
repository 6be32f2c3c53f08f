export type { ClusteringProps, IcebergTableSettings, TableSettings } from '../pipeline/contract/settings.js'
export { GeobergPipeline } from './pipeline.js'
export type { DatabaseProps, GeobergPipelineProps } from './props.js'
