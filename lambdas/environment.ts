import type { WarehouseAccess } from '../lib/pipeline/record-store.js'
import { S3Storage } from '../lib/storage/s3.js'

export const warehouseAccess: WarehouseAccess = {
  warehouse: process.env.GEOBERG_WAREHOUSE as string,
  storage: new S3Storage(),
}
