"""The data sets, as DuckDB SQL over a row number `i`. Every value is a hash of the seed and `i`.

Rows fall around 20,000 towns of very unequal size, in no spatial order. Addresses and names of
regions follow the town, so that spatial order helps compression as it does in real data.
"""

MACROS = """
CREATE MACRO bits(i, k) AS hash(i::BIGINT * 4096 + k + (getvariable('seed')::BIGINT << 44));
CREATE MACRO u(i, k) AS (bits(i, k) >> 11) / 9007199254740992.0;
CREATE MACRO whole(i, k, n) AS floor(u(i, k) * n)::BIGINT;
CREATE MACRO skewed(i, k, n) AS floor(pow(u(i, k), 3) * n)::BIGINT;
CREATE MACRO bell(i, k) AS sqrt(-2 * ln(1 - u(i, k))) * cos(2 * pi() * u(i, k + 1));
CREATE MACRO sometimes(i, k, share, value) AS CASE WHEN u(i, k) < share THEN value END;
CREATE MACRO syllable(n) AS substr('bcdfghklmnprstvw', (n % 16)::INT + 1, 1) || substr('aeiou', (n // 16 % 5)::INT + 1, 1);
CREATE MACRO word(n) AS syllable(n) || syllable(n // 80 + n * 7) || if(n % 3 = 0, 'n', syllable(n // 6400 + n * 13));
CREATE MACRO uuid_of(i) AS md5(bits(i, 0)::VARCHAR)::UUID::VARCHAR;
CREATE MACRO moment(i, k) AS TIMESTAMP '2012-01-01' + to_seconds(whole(i, k, 400000000));
CREATE MACRO vertex(x, y) AS ST_Point(round(x, 7), round(y, 7));
CREATE MACRO outline(i, x, y, corners, radius) AS ST_MakePolygon(ST_MakeLine([
  vertex(x + radius * (1 + u(i, 200 + k % corners)) * cos(2 * pi() * (k % corners) / corners),
         y + radius * (1 + u(i, 300 + k % corners)) * sin(2 * pi() * (k % corners) / corners))
  FOR k IN range(corners + 1)]));
CREATE MACRO footprint(i, x, y) AS outline(i, x, y, 4 + skewed(i, 10, 10), 0.00004 + 0.0002 * pow(u(i, 11), 4));
CREATE MACRO track(i, x, y, vertices, step) AS ST_MakeLine([
  vertex(x + step * (k * cos(2 * pi() * u(i, 12)) + u(i, 1000 + k)), y + step * (k * sin(2 * pi() * u(i, 12)) + u(i, 2000 + k)))
  FOR k IN range(vertices)]);
CREATE MACRO located(first, last) AS TABLE
  SELECT i, town, region,
    -150 + 300 * u(region, 1) + 3 * bell(town, 2) + spread * bell(i, 4) AS x,
    -40 + 95 * u(region, 6) + 2 * bell(town, 7) + spread * bell(i, 20) AS y
  FROM (SELECT i, skewed(i, 22, 20000) AS town, skewed(town, 23, 150) AS region, 0.02 + 0.4 / sqrt(town + 4) AS spread
        FROM range(first, last) AS numbers(i));
"""

PLACES = """
  uuid_of(i) AS id, vertex(x, y) AS geometry,
  {xmin: (x - 1e-5)::FLOAT, xmax: (x + 1e-5)::FLOAT, ymin: (y - 1e-5)::FLOAT, ymax: (y + 1e-5)::FLOAT} AS bbox,
  skewed(i, 30, 3)::INT AS version,
  [{property: '', dataset: ['meta', 'microsoft', 'foursquare'][1 + skewed(i, 31 + k, 3)],
    record_id: whole(i, 34 + k, 1e15)::VARCHAR, update_time: '2025-0' || 1 + skewed(i, 37, 9) || '-24T08:00:00.000Z',
    confidence: sqrt(u(skewed(i, 38, 5000), 39))} FOR k IN range(1 + (u(i, 40) < 0.15)::INT)] AS sources,
  {"primary": word(skewed(i, 41, 200000)) || ' ' || word(skewed(i, 42, 5000)),
   common: sometimes(i, 43, 0.05, MAP {'en': word(whole(i, 44, 200000)), 'es': word(whole(i, 45, 200000))})} AS names,
  {"primary": word(skewed(i, 46, 1200)) || '_shop',
   alternate: sometimes(i, 47, 0.7, [word(skewed(i, 48 + k, 1200)) || '_shop' FOR k IN range(1 + whole(i, 52, 2))])} AS categories,
  sqrt(u(skewed(i, 38, 5000), 39)) AS confidence,
  sometimes(i, 53, 0.6, ['http://www.' || word(skewed(i, 41, 200000)) || '.com/']) AS websites,
  sometimes(i, 54, 0.8, ['https://www.facebook.com/' || whole(i, 34, 1e15)]) AS socials,
  sometimes(i, 55, 0.85, ['+' || region + 1 || town % 900 + 100 || whole(i, 56, 1e7)]) AS phones,
  sometimes(i, 57, 0.08, {wikidata: 'Q' || skewed(i, 58, 3000) * 977, names: {"primary": word(skewed(i, 58, 3000))}}) AS brand,
  [{freeform: skewed(i, 59, 9000) + 1 || ' ' || word(town * 17 + skewed(i, 60, 300)) || ' St', locality: word(town),
    postcode: (10000 + town * 4 + whole(i, 61, 4))::VARCHAR, region: upper(syllable(region)),
    country: upper(syllable(region // 3))}] AS addresses
"""

BUILDINGS = """
  uuid_of(i) AS id, footprint(i, x, y) AS geometry, skewed(i, 30, 3)::INT AS version,
  [{dataset: ['OpenStreetMap', 'Microsoft ML Buildings', 'Google Open Buildings'][1 + skewed(i, 31, 3)],
    record_id: sometimes(i, 31, 0.69, 'w' || whole(i, 32, 1.3e9) || '@' || 1 + skewed(i, 33, 9))}] AS sources,
  sometimes(i, 34, 0.3, word(skewed(i, 35, 80))) AS class,
  sometimes(i, 36, 0.4, round(3 + 60 * pow(u(i, 37), 6), 1)::DOUBLE) AS height,
  sometimes(i, 38, 0.1, 1 + skewed(i, 39, 30)::INT) AS num_floors,
  sometimes(i, 40, 0.02, {"primary": word(whole(i, 41, 200000))}) AS names,
  u(i, 42) < 0.01 AS has_parts, sometimes(i, 43, 0.02, word(skewed(i, 44, 12))) AS roof_shape
"""

# 4 to 63 vertices, from a few hundred meters to hundreds of kilometers long.
LINES = """
  i AS id, upper(syllable(region // 3)) AS country, 3 + 15 * u(i, 30) AS width_meters,
  track(i, x, y, 4 + floor(60 * pow(u(i, 31), 4))::BIGINT, 0.0004 / pow(1.0001 - u(i, 32), 0.5)) AS geometry
"""

WKT = """
  round(y, 8) AS latitude, round(x, 8) AS longitude, round(20 + 900 * pow(u(i, 11), 4), 4) AS area_in_meters,
  round(0.65 + 0.3 * u(i, 30), 4) AS confidence, ST_AsText(footprint(i, x, y)) AS geometry,
  upper(word(town)) || '+' || hex(whole(i, 31, 65536)) AS full_plus_code
"""

GEOJSON = """
  whole(i, 30, 1.3e9) AS id, if(u(i, 31) < 0.97, 'way', 'multipolygon') AS type,
  (floor(x * 100) * 20000 + floor(y * 100))::INT AS cell, ST_AsGeoJSON(footprint(i, x, y))::VARCHAR AS geometry
"""

POINTS = "i AS id, moment(i, 30) AS seen_at, round(30 * u(i, 31), 1)::FLOAT AS speed, vertex(x, y) AS geometry"

# Mixed geometry types with a map of tags, like an OpenStreetMap extract. Report it; never tune on it.
HELD_OUT = """
  ['node', 'way', 'relation'][1 + skewed(i, 30, 3)] || '/' || whole(i, 31, 1.2e10) AS feature_id,
  map_from_entries([(word(k * 40 + skewed(i, 32 + k, 40)), word(skewed(i, 40 + k, pow(12, k + 1))))
    FOR k IN range(1 + skewed(i, 39, 5))]) AS tags,
  moment(i, 50) AS edited_at, moment(i, 51)::DATE AS surveyed_on, skewed(i, 52, 400000)::INT AS editor,
  sometimes(i, 53, 0.3, (1e6 * pow(u(i, 54), 4))::DECIMAL(12, 2)) AS assessed_value, u(i, 55) < 0.9 AS visible,
  CASE WHEN u(i, 56) < 0.5 THEN vertex(x, y)
       WHEN u(i, 56) < 0.75 THEN track(i, x, y, 2 + skewed(i, 57, 20), 0.0003)
       ELSE ST_Multi(outline(i, x, y, 4 + skewed(i, 58, 20), 0.0001 / sqrt(1.0001 - u(i, 59)))) END AS geometry
"""

SHAPES = {
    "places": PLACES, "buildings": BUILDINGS, "lines": LINES, "wkt": WKT, "geojson": GEOJSON, "points": POINTS,
    "held-out": HELD_OUT,
}
