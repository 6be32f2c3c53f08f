import { createHash } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { formatCount, formatSize } from '../../common/units.js'
import type { RewriteOptions } from '../../rewrite/options.js'
import type { InspectedColumn } from '../inspect/inspect.js'
import { formatBbox, type Layout, type MapData, sumReads } from './layout.js'
import type { Recommendation } from './recommendation.js'

export interface Page {
  table: string
  rowCount: number
  /** The geometry column that the maps show. */
  geometry: string
  /** The conditions that select the mapped files. */
  filters: string[]
  columns: InspectedColumn[]
  recommendation: Recommendation
  /** The options that an estimated layout assumes, and the shell command that clusters with them. */
  rewriteOptions: RewriteOptions
  clusterCommand: string
  maps: MapData
}

/** Text that is HTML already. */
class Markup {
  constructor(readonly text: string) {}
}

type Content = string | number | Markup | Markup[]

function toMarkup(content: Content): string {
  if (Array.isArray(content)) return content.map(toMarkup).join('')
  if (content instanceof Markup) return content.text
  return content.toLocaleString('en-US').replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

/** Tags a template and escapes its `contents`, since names and evidence come from the user's data. */
function html(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(String.raw({ raw: parts }, ...contents.map(toMarkup)))
}

function renderPanel(layout: Layout, index: number): Markup {
  const total = sumReads(layout.files)
  return html`<section class="card" id="layout-${index}">
  <h2>${layout.title}</h2>
  <div class="map"></div>
  <div class="figures">
  <div class="gauge"><div class="fraction"></div></div>
  <span class="side">${index === 0 ? 'Before' : 'After'}</span>
  <dl>
    <div><dt>Files<span class="wide"> read</span></dt><dd><b class="files"></b> <small>of ${total.files}</small></dd></div>
    <div><dt>Row groups<span class="wide"> read</span></dt><dd><b class="row-groups"></b> <small>of ${total.rowGroups}</small></dd></div>
    <div><dt>Bytes read, at most</dt><dd><b class="bytes"></b> <small class="wide">of ${formatSize(total.bytes)}</small></dd></div>
  </dl>
  </div>
</section>`
}

function renderRecommendation({ recommendation, rewriteOptions, clusterCommand }: Page): Markup {
  const { action, headline, reason, window } = recommendation
  const rowGroupRows = String(rewriteOptions.rowGroupRows)
  const fileSize = formatSize(rewriteOptions.targetFileBytes).replace('.0 ', '')
  const estimate = html`<p class="faint assumptions">The estimate assumes <code>--row-group-rows ${rowGroupRows}</code> and
  <code>--target-file-size ${fileSize}</code>, which this command uses:</p>
  <p class="command"><code id="command">${clusterCommand}</code><button type="button" data-copy="#command" aria-label="Copy the command">Copy</button></p>`
  return html`<section class="card recommendation ${action}">
  <p><b>${headline}.</b> ${reason} The maps open on that window, <code>${formatBbox(window)}</code>, and show upper bounds.</p>
  ${action === 'clustered' ? [] : estimate}
</section>`
}

const COLUMN_HEADINGS = ['Stored as', 'Encoding', 'Shapes', 'CRS', 'Evidence']

function renderColumnRow({
  name,
  type,
  geometry,
  convertible,
  passedOver: rejectionReason,
}: InspectedColumn): Markup[] {
  const found = geometry ?? convertible
  if (!found && !rejectionReason) return []
  const detectionResult = geometry?.encoding ?? (convertible ? `${convertible.form}, needs conversion` : 'not geometry')
  const srids = Object.entries(found?.srids ?? {}).map(
    ([srid, count]) => `SRID ${srid}: ${formatCount(count, 'value')}`,
  )
  const crs = found ? [found.crs ?? 'not stated', ...srids].join('; ') : ''
  const cells = [
    type,
    detectionResult,
    found?.geometryTypes.join(', ') ?? '',
    crs,
    found?.evidence ?? rejectionReason ?? '',
  ]
  return [
    html`<tr><td><code>${name}</code></td>${cells.map((cell, index) => html`<td data-heading="${COLUMN_HEADINGS[index]}">${cell}</td>`)}</tr>`,
  ]
}

/** Reads the file `name` of the page's bundle. The path starts at the package root, so it also works from source. */
function readBundledFile(name: string): Promise<string> {
  const root = dirname(createRequire(import.meta.url).resolve('geoberg/package.json'))
  return readFile(join(root, 'dist', 'lib', 'actions', 'report', 'page', name), 'utf8')
}

/** Renders a self-contained page, whose content security policy allows no request and only its own script. */
export async function renderPage(page: Page): Promise<string> {
  const { table, rowCount, geometry, filters, columns, maps } = page
  const [script, style] = await Promise.all([readBundledFile('main.js'), readBundledFile('style.css')])
  const scriptHash = createHash('sha256').update(script).digest('base64')
  const data = JSON.stringify(maps).replaceAll('<', '\\u003c')
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'">
<title>${table}: geoberg report</title>
<style>${new Markup(style)}</style>
<header>
  <div>
    <h1>${table}</h1>
    <p class="faint">${formatCount(rowCount, 'row')}, mapped by <code>${geometry}</code>. Drag the white window to see what a query would read.</p>
    ${filters.map((filter) => html`<p class="faint filter">Only the files that may match <code>${filter}</code></p>`)}
  </div>
  ${renderRecommendation(page)}
</header>
<div class="layouts">${maps.layouts.map(renderPanel)}</div>
<div class="toolbar">
<div class="window-controls">
  <label for="bbox"><code>--bbox</code></label>
  <input id="bbox" placeholder="west,south,east,north" autocomplete="off" spellcheck="false" enterkeyhint="go" aria-describedby="bbox-error">
  <button type="button" data-copy="#bbox" aria-label="Copy the bbox">Copy</button>
  <button type="button" id="reset">Reset</button>
  <p id="bbox-error" role="alert"></p>
</div>
<p class="legend faint">
  <span class="key point">${formatCount(maps.points.length, 'sampled row')}</span>
  <span class="key file">file</span>
  <span class="key">row group</span>
  <span class="key read">read for the window</span>
</p>
</div>
<section class="card">
  <table>
    <thead><tr><th>Detected column</th>${COLUMN_HEADINGS.map((heading) => html`<th>${heading}</th>`)}</tr></thead>
    ${columns.flatMap(renderColumnRow)}
  </table>
</section>
<footer class="faint">
  Bytes are what <code>geoberg query</code> fetches with every column: the footers, and the row groups that statistics
  cannot rule out. It fetches less where it can skip pages, or where no row of a row group matches. A row group without spatial statistics is read by every query, and is
  drawn where its sampled rows lie. Made by geoberg with Leaflet${maps.isLonLat ? ' and coastlines from Natural Earth' : ''}.
</footer>
<script type="application/json" id="map-data">${new Markup(data)}</script>
<script>${new Markup(script)}</script>
</html>
`.text
}
