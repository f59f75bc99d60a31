// Made-up values for fields of common names.
import type { Rng } from '../../../authoring/rng.js';

const list = (text: string) => text.split(', ');

const FIRST_NAMES = list(
  'Ada, Bram, Chloe, Dev, Elif, Farid, Greta, Hugo, Ines, Jonas, Kira, Luca, Mina, Noah, Olga, Pavel, Rosa, Sami, Tara, Yuki',
);
const LAST_NAMES = list(
  'Abbott, Berg, Castro, Dahl, Evans, Fischer, Gomez, Haddad, Ito, Jensen, Khan, Lopez, Moreau, Novak, Okafor, Rossi',
);
const QUALITIES = list(
  'Spring, Autumn, Northern, Coastal, Weekly, Quarterly, Shared, Internal, Regional, Annual, Pilot, Evening, Central, Winter',
);
const THINGS = list(
  'Review, Launch, Budget, Roadmap, Archive, Onboarding, Inventory, Campaign, Workshop, Survey, Handbook, Planning, Audit, Outreach',
);
const STREETS = list(
  'Orchard, Harbour, Maple, Station, Chapel, Willow, Bridge, Market, Meadow, Castle, Birch, Quarry',
);
const CITIES = list('Lisbon, Oslo, Leeds, Graz, Lyon, Porto, Utrecht, Turin, Ghent, Malmo');
const MATTERS = list(
  'The delivery, The invoice, The replacement, Our review, The next update, The final draft, The call, The paperwork',
);
const NEWS = list(
  'is planned for, has moved to, should be ready by, was confirmed for, will follow on, needs a second look before',
);
const JOBS = list('Analyst, Buyer, Designer, Editor, Engineer, Office Manager, Planner, Team Lead');
const SALUTATIONS = list('Dr, Mr, Ms, Mx, Prof');
const DAYS = list('Monday, Tuesday, Wednesday, Thursday, Friday, the weekend');

const title = (rng: Rng) => `${rng.pick(QUALITIES)} ${rng.pick(THINGS)}`;
const slug = (rng: Rng) => title(rng).toLowerCase().replace(' ', '-');
const login = (rng: Rng) => `${rng.pick(FIRST_NAMES)}.${rng.pick(LAST_NAMES)}`.toLowerCase();
const day = (rng: Rng) => new Date(Date.UTC(2031, 0, rng.int(1, 365))).toISOString().slice(0, 10);
const person = (rng: Rng) => `${rng.pick(FIRST_NAMES)} ${rng.pick(LAST_NAMES)}`;

/** Each is matched against a field's spoken name and its format. The first that fits is used. */
const BY_NAME: [RegExp, (rng: Rng) => string][] = [
  [/\be ?mails?\b/, (rng) => `${login(rng)}@example.com`],
  [/\b(url|uri|website|link)\b/, (rng) => `https://example.com/${slug(rng)}`],
  [/\bdate time$/, (rng) => `${day(rng)}T${rng.int(10, 17)}:00:00Z`],
  [/\b(date|day|due|deadline)\b/, day],
  [/\bfile ?name\b/, (rng) => `${slug(rng)}.txt`],
  [/\b(phone|mobile)\b/, (rng) => `555-01${rng.int(10, 99)}`],
  [/\b(first|given) name\b/, (rng) => rng.pick(FIRST_NAMES)],
  [/\b(last name|family name|surname)\b/, (rng) => rng.pick(LAST_NAMES)],
  [
    /\b(full name|display name|contact|(user|customer|member|employee|person|author|patient|guest) name)$/,
    person,
  ],
  [/\b(job|user|member|employee|staff) title$/, (rng) => rng.pick(JOBS)],
  [/\b(customer|contact|patient|guest) title$|\bsalutation$/, (rng) => rng.pick(SALUTATIONS)],
  [/\b(username|login|handle)\b/, (rng) => login(rng).replace('.', '')],
  [/\b(slug|code)$/, (rng) => slug(rng).replace('-', '')],
  [
    /\b(address|street)\b/,
    (rng) => `${rng.int(1, 120)} ${rng.pick(STREETS)} ${rng.pick(['Road', 'Street', 'Lane'])}`,
  ],
  [/\b(city|town|location)$/, (rng) => rng.pick(CITIES)],
  [/\bcolou?r$/, (rng) => `#${rng.int(0x100000, 0xffffff).toString(16)}`],
  [/\b(tags?|labels?|terms?|keywords?)\b/, (rng) => rng.pick(THINGS).toLowerCase()],
  [/\b(names?|title|subject|summary|headline)$/, title],
  [
    /\b(text|body|content|message|notes?|comment|description|reason|details|bio)$/,
    (rng) => `${rng.pick(MATTERS)} ${rng.pick(NEWS)} ${rng.pick(DAYS)}`,
  ],
];

/** Undefined where the name says nothing that we know. */
export function textFor(name: string, rng: Rng): string | undefined {
  return BY_NAME.find(([pattern]) => pattern.test(name))?.[1](rng);
}

export const anyText = title;
