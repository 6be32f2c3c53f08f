import L from 'leaflet'
import { type BoundingBox, splitWindow } from '../../../geometry/bounding-box.js'
import { toLatLngBounds, toPolygonParts } from './layout-map.js'
import { resizeWindow, translateWindow } from './window-geometry.js'

/** The grip extends this far beyond the window, so that a finger can drag a window of any size. */
const GRIP_MARGIN_PIXELS = 14
/** The resize handle starts at the grip's southeast corner, and never covers it. */
const HANDLE_PIXELS = 40
/** The space around a window in which its grip and the center of its resize handle are visible. */
const WINDOW_PADDING: L.FitBoundsOptions = { paddingTopLeft: [16, 16], paddingBottomRight: [40, 40], animate: false }
const KEY_STEP_PIXELS = 4
const KEY_DIRECTIONS: Record<string, L.PointTuple> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
}

/** Changes `start`, the window at the start of a gesture, by an `offset` in pixels. */
type Gesture = (start: BoundingBox, offset: L.Point) => void

export interface WindowLayer {
  draw(window: BoundingBox): void
  /** Pans, and zooms out if necessary, until the window is visible. */
  reveal(): void
  /** Zooms by `levels` around the window, but no further in than shows all of it. */
  zoomBy(levels: number): void
}

/** Calls `gesture` while `element` is dragged by mouse, pen or touch, and for each arrow key. */
function listenForGesture(map: L.Map, element: HTMLElement, getWindow: () => BoundingBox, gesture: Gesture): void {
  let drag: { pointerId: number; origin: L.Point; start: BoundingBox } | undefined
  const getPosition = (event: PointerEvent): L.Point => {
    const [{ x, y }, size] = [map.mouseEventToContainerPoint(event), map.getSize()]
    return L.point(Math.min(Math.max(x, 0), size.x), Math.min(Math.max(y, 0), size.y))
  }
  L.DomEvent.disableClickPropagation(element)
  element.addEventListener('pointerdown', (event) => {
    if (!event.isPrimary || event.button !== 0) return
    element.setPointerCapture(event.pointerId)
    drag = { pointerId: event.pointerId, origin: getPosition(event), start: getWindow() }
  })
  element.addEventListener('pointermove', (event) => {
    if (drag?.pointerId === event.pointerId) gesture(drag.start, getPosition(event).subtract(drag.origin))
  })
  element.addEventListener('lostpointercapture', () => {
    drag = undefined
  })
  element.addEventListener('keydown', (event) => {
    const direction = KEY_DIRECTIONS[event.key]
    if (!direction) return
    L.DomEvent.stop(event)
    gesture(getWindow(), L.point(direction).multiplyBy(KEY_STEP_PIXELS))
  })
}

/** Adds the query window to `map`. The user's changes, which stay within `limits`, go to `onChange`. */
export function addWindow(map: L.Map, limits: BoundingBox, onChange: (window: BoundingBox) => void): WindowLayer {
  let current: BoundingBox
  const getPixelSize = (): number => map.getZoomScale(0, map.getZoom())
  const addHandle = (icon: L.DivIconOptions, title: string, gesture: Gesture): L.Marker => {
    const marker = L.marker([0, 0], { icon: L.divIcon(icon), title, autoPanOnFocus: false }).addTo(map)
    listenForGesture(map, marker.getElement() as HTMLElement, () => current, gesture)
    return marker
  }
  const grip = addHandle(
    { className: 'window-grip' },
    'Drag to move the window, or use the arrow keys',
    (start, { x, y }) => onChange(translateWindow(start, x * getPixelSize(), -y * getPixelSize(), limits)),
  )
  const corner = addHandle(
    {
      className: 'window-corner',
      iconSize: [HANDLE_PIXELS, HANDLE_PIXELS],
      iconAnchor: [-GRIP_MARGIN_PIXELS, -GRIP_MARGIN_PIXELS],
    },
    'Drag to resize the window, or use the arrow keys',
    (start, { x, y }) => onChange(resizeWindow(start, x * getPixelSize(), -y * getPixelSize(), limits, getPixelSize())),
  )
  const outline = L.polygon([], { className: 'window', interactive: false, smoothFactor: 0, renderer: L.svg() }).addTo(
    map,
  )
  const getBounds = (): L.LatLngBounds => L.latLngBounds(toPolygonParts([current]).flat(2))

  map.on('click', ({ latlng }) => {
    const center = toLatLngBounds(splitWindow(current)[0]).getCenter()
    onChange(translateWindow(current, latlng.lng - center.lng, latlng.lat - center.lat, limits))
  })

  const draw = (window: BoundingBox): void => {
    current = window
    // A window across the antimeridian has its grip on the western half, and its resize handle on the eastern one.
    const bounds = toLatLngBounds(splitWindow(window)[0])
    const size = map.project(bounds.getSouthEast()).subtract(map.project(bounds.getNorthWest()))
    const [width, height] = [size.x, size.y].map((length) => length + 2 * GRIP_MARGIN_PIXELS)
    outline.setLatLngs(toPolygonParts([window]))
    corner.setLatLng([window.ymin, window.xmax])
    Object.assign((grip.setLatLng(bounds.getCenter()).getElement() as HTMLElement).style, {
      width: `${width}px`,
      height: `${height}px`,
      margin: `${-height / 2}px 0 0 ${-width / 2}px`,
    })
  }
  map.on('zoomend', () => draw(current))
  const showAtZoom = (maxZoom: number): unknown => map.fitBounds(getBounds(), { ...WINDOW_PADDING, maxZoom })
  return {
    draw,
    reveal: () => map.getBounds().contains(getBounds()) || showAtZoom(map.getZoom()),
    zoomBy: (levels) => showAtZoom(Math.max(map.getZoom() + levels, map.getMinZoom())),
  }
}
