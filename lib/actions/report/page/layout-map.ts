import L from 'leaflet'
import { type BoundingBox, splitWindow } from '../../../geometry/bounding-box.js'
import { getLongerSide, type Layout, type MapData, type RowGroupLayout } from '../layout.js'
import { getLandRings } from './land.js'

const COLORS = { land: '#1b2a41', point: '#38bdf8', rowGroup: '#cbd5e1', file: '#f1f5f9', read: '#fb923c' }
/** Leaflet's flat CRS has one pixel per unit at zoom 0. Closer than this, the coarse coastline would mislead. */
const MAX_LAND_ZOOM = 5
const ZOOM_LEVELS = 20

export const toLatLngBounds = (bbox: BoundingBox): L.LatLngBounds =>
  L.latLngBounds([bbox.ymin, bbox.xmin], [bbox.ymax, bbox.xmax])

/** Returns `bboxes` as the parts of one multipolygon, which renders faster than one layer each. One that wraps has two. */
export function toPolygonParts(bboxes: (BoundingBox | undefined)[]): L.LatLngTuple[][][] {
  return bboxes
    .flatMap((bbox) => (bbox ? splitWindow(bbox) : []))
    .map(({ xmin, ymin, xmax, ymax }) => [
      [
        [ymin, xmin],
        [ymin, xmax],
        [ymax, xmax],
        [ymax, xmin],
      ],
    ])
}

function createPointLayer(map: L.Map, points: MapData['points']): L.GridLayer {
  class PointTiles extends L.GridLayer {
    protected override createTile({ x: column, y: row, z: zoom }: L.Coords): HTMLElement {
      const tileSize = this.getTileSize().x
      const tile = document.createElement('canvas')
      tile.width = tile.height = tileSize * devicePixelRatio
      const canvasContext = tile.getContext('2d') as CanvasRenderingContext2D
      const dotSize = Math.min(Math.max(200 / Math.sqrt(points.length), 1.2), 5)
      const scale = map.getZoomScale(zoom, 0)
      canvasContext.scale(devicePixelRatio, devicePixelRatio)
      canvasContext.fillStyle = COLORS.point
      canvasContext.globalAlpha = 0.45
      for (const [x, y] of points) {
        canvasContext.fillRect(
          x * scale - column * tileSize - dotSize / 2,
          -y * scale - row * tileSize - dotSize / 2,
          dotSize,
          dotSize,
        )
      }
      return tile
    }
  }
  return new PointTiles({ minZoom: map.getMinZoom() - 1 })
}

function addLand(map: L.Map): void {
  map.createPane('land').style.zIndex = '100'
  const style = { stroke: false, fillColor: COLORS.land, fillOpacity: 1, interactive: false }
  const land = L.polygon(getLandRings(), { ...style, renderer: L.canvas({ pane: 'land' }) })
  const updateVisibility = (): unknown => (map.getZoom() > MAX_LAND_ZOOM ? land.remove() : land.addTo(map))
  map.on('zoomend', updateVisibility)
  updateVisibility()
}

/** Shows the data, with the initial window and its handle clear of the map's edges and zoom buttons. */
export function fitData(map: L.Map, { dataBbox, window }: MapData): void {
  map.fitBounds(toLatLngBounds(dataBbox).extend(toLatLngBounds(window)), { padding: [4, 4], animate: false })
  map.panInside([window.ymin, window.xmax], { paddingTopLeft: [72, 24], paddingBottomRight: [44, 44], animate: false })
}

/** Draws the sample, and over it the bounding boxes of the files and row groups of `layout`. */
export function drawLayout(
  container: HTMLElement,
  layout: Layout,
  data: MapData,
): { map: L.Map; highlight(rowGroups: RowGroupLayout[]): void } {
  const minZoom = Math.floor(Math.log2(64 / getLongerSide(data.dataBbox)))
  const map = L.map(container, {
    crs: L.CRS.Simple,
    minZoom,
    maxZoom: minZoom + ZOOM_LEVELS,
    zoomSnap: 0.05,
    zoomAnimation: false,
    fadeAnimation: false,
    preferCanvas: true,
    attributionControl: false,
    zoomControl: false,
  })
  fitData(map, data)
  if (data.isLonLat) addLand(map)
  createPointLayer(map, data.points).addTo(map)

  const drawBboxes = (bboxes: (BoundingBox | undefined)[], style: L.PathOptions): L.Polygon =>
    L.polygon(toPolygonParts(bboxes), { fill: false, weight: 1, interactive: false, ...style }).addTo(map)
  const getDrawnBbox = (rowGroup: RowGroupLayout): BoundingBox | undefined => rowGroup.bbox ?? rowGroup.sampleBbox
  const allRowGroups = layout.files.flatMap((file) => file.rowGroups)
  const fileBboxes = layout.files.map((file) => file.bbox)
  drawBboxes(allRowGroups.map(getDrawnBbox), {
    color: COLORS.rowGroup,
    opacity: 0.6,
    weight: 0.8,
  })
  drawBboxes(fileBboxes, { color: COLORS.file, opacity: 0.8, weight: 1.2 })
  const highlightLayer = drawBboxes([], { color: COLORS.read, fill: true, fillRule: 'nonzero' })
  const highlight = (rowGroups: RowGroupLayout[]): void => {
    // A small fraction of the row groups must stand out, and a large one must not hide the data.
    const style =
      rowGroups.length > allRowGroups.length / 4
        ? { weight: 0.6, opacity: 0.7, fillOpacity: 0.16 }
        : { weight: 1.5, opacity: 1, fillOpacity: 0.4 }
    highlightLayer.setLatLngs(toPolygonParts(rowGroups.map(getDrawnBbox))).setStyle(style)
  }
  return { map, highlight }
}

/** Links `maps` so that panning or zooming one moves all. */
export function linkViews(maps: L.Map[]): void {
  let isSyncing = false
  for (const movedMap of maps) {
    movedMap.on('move', () => {
      if (isSyncing) return
      isSyncing = true
      for (const map of maps)
        if (map !== movedMap) map.setView(movedMap.getCenter(), movedMap.getZoom(), { animate: false })
      isSyncing = false
    })
  }
}
