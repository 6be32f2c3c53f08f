import type { ConversionRule } from '../../../data/convert/conversions.js'
import { getPathKey } from '../../../detect/declarations.js'
import { formatType } from '../../../types/glue-printer.js'
import { type Field, getChildFields } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'

const BYTE_KINDS = ['string', 'binary', 'fixed', 'geometry', 'geography']

/** Describes the file's column at `fieldPath` if `rule`, which applies to all files, cannot read it. */
export function findConversionIncompatibility(
  rule: ConversionRule,
  signature: FooterSignature,
  fieldPath: Field[],
): string | undefined {
  const { type } = fieldPath[fieldPath.length - 1]
  if (type.kind === 'null') return undefined
  if (rule.kind !== 'geoarrow' && BYTE_KINDS.includes(type.kind)) return undefined
  const expected = (rule.kind === 'geoarrow' ? rule : rule.kind === 'geometry' ? rule.geoArrow : undefined)?.layout
  if (!expected || getChildFields(type).length === 0) return formatType(type)
  // Line strings and multipoints, for one, have the same type.
  const key = getPathKey(fieldPath.map(({ name }) => name))
  const layout = signature.declarations.find(({ path }) => getPathKey(path) === key)?.geoArrow?.layout ?? expected
  return layout === expected ? undefined : `GeoArrow ${layout}`
}
