const list = (text: string) => text.split(', ');

/** Name, usual price in dollars, and the values of each option. */
export const CATALOGUE: [string, number, Record<string, string[]>][] = (
  [
    [
      'Camping Stove',
      70,
      { fuel: 'butane, propane, alcohol', burners: 'one, two', ignition: 'piezo, manual' },
    ],
    ['Rain Jacket', 110, { size: 'S, M, L, XL', color: 'olive, navy, orange' }],
    ['Chef Knife', 85, { length: '6 inch, 8 inch, 10 inch', handle: 'walnut, steel, resin' }],
    ['Standing Desk', 480, { width: '48 inch, 60 inch, 72 inch', top: 'oak, bamboo', lift: 'crank, motor' }],
    [
      'Record Player',
      230,
      { drive: 'belt, direct', finish: 'black, maple, cream', speakers: 'built-in, none' },
    ],
    ['Sleeping Bag', 140, { rating: '15F, 30F, 45F', fill: 'down, synthetic', length: 'regular, long' }],
    ['Cast Iron Pan', 45, { diameter: '8 inch, 10 inch, 12 inch', coating: 'bare, red enamel, blue enamel' }],
    ['Binoculars', 160, { magnification: '8x, 10x, 12x', lens: '25 mm, 32 mm, 42 mm' }],
    ['Fountain Pen', 55, { nib: 'fine, medium, broad', barrel: 'green, black, clear, amber' }],
    ['Wool Blanket', 95, { size: 'throw, twin, queen', pattern: 'plain, striped, checked' }],
    ['Bike Helmet', 65, { size: 'S, M, L', color: 'white, yellow, grey', visor: 'fixed, removable' }],
    [
      'Rice Cooker',
      90,
      { capacity: '3 cups, 6 cups, 10 cups', pot: 'ceramic, steel', timer: 'dial, digital' },
    ],
    ['Hammock', 60, { size: 'single, double', fabric: 'nylon, cotton', color: 'teal, sand, rust' }],
    ['Telescope', 390, { aperture: '80 mm, 114 mm, 150 mm', mount: 'tabletop, tripod, motorised' }],
    ['Floor Fan', 75, { speeds: 'three, five, twelve', color: 'white, black', control: 'knob, remote' }],
    ['Ukulele', 100, { size: 'soprano, concert, tenor', wood: 'koa, mahogany, spruce' }],
    ['Cordless Drill', 130, { voltage: '12V, 18V, 24V', batteries: 'one, two', case: 'soft, hard' }],
    ['Door Mat', 25, { material: 'coir, rubber, jute', shape: 'oblong, half-round, square' }],
    [
      'Sewing Machine',
      270,
      { stitches: '12, 40, 120', table: 'standard, extended', pedal: 'wired, wireless' },
    ],
    ['Head Torch', 35, { brightness: '200 lumens, 400 lumens, 900 lumens', power: 'AAA, USB-C, solar' }],
    ['Plant Pot', 20, { diameter: '6 inch, 9 inch, 14 inch', material: 'clay, concrete, cork' }],
    ['Kayak Paddle', 120, { length: '210 cm, 220 cm, 230 cm', shaft: 'aluminium, carbon, fibreglass' }],
    ['Chess Set', 50, { board: 'folding, roll-up, solid', pieces: 'boxwood, plastic, marble' }],
    ['Projector', 520, { resolution: '720p, 1080p, 4K', light: 'LED, laser', throw: 'short, standard' }],
  ] as [string, number, Record<string, string>][]
).map(([name, price, options]) => [
  name,
  price,
  Object.fromEntries(Object.entries(options).map(([option, values]) => [option, list(values)])),
]);

export const FIRST_NAMES = list(
  'Ada, Bruno, Carmen, Dev, Elif, Farid, Greta, Hana, Idris, June, Kofi, Lena, Marek, Nadia, Oscar, Priya, Quinn, Rosa, Soren, Tariq, Uma, Viktor, Wen, Ximena, Yuki, Zane',
);

export const LAST_NAMES = list(
  'Abara, Bergman, Castillo, Dubois, Eze, Fontaine, Gupta, Haddad, Ishikawa, Jansen, Keller, Lindqvist, Mbeki, Novak, Okafor, Petrov, Quiroga, Rahman, Sato, Tran, Ueda, Varga, Whitlock, Yilmaz, Zhou',
);

export const STREETS = list(
  'Alder Lane, Canal Street, Foundry Road, Garnet Avenue, Harbor Way, Juniper Court, Kiln Street, Lantern Drive, Meadow Row, Orchard Place, Quarry Road, Signal Hill',
);

/** City, state, and the first three digits of its zip codes. */
export const CITIES = [
  ['Portland', 'OR', '972'],
  ['Madison', 'WI', '537'],
  ['Tucson', 'AZ', '857'],
  ['Raleigh', 'NC', '276'],
  ['Boise', 'ID', '837'],
  ['Providence', 'RI', '029'],
  ['Omaha', 'NE', '681'],
  ['Richmond', 'VA', '232'],
  ['Spokane', 'WA', '992'],
  ['Buffalo', 'NY', '142'],
] as const;
