// The ways in which a request can say which rows it means, each with the lookups that lead an agent there.
import { addTo } from '../../../authoring/changes/rows.js';
import { replacedAt } from '../../moves.js';
import type { Fields } from '../../../protocol/wire.js';
import { folded, isLabel, isNaturalKey, isTelling } from '../fields.js';
import {
  placeOf,
  type Catalog,
  type Input,
  type Reading,
  type Row,
  type Sighting,
} from '../learn/catalog.js';
import { hasMore, longestPageOf, mayBeCut } from '../learn/paging.js';
import { choicesOf } from '../parameters.js';
import { Found, type Step } from '../steps.js';
import { isAlike, nounOf, spoken } from '../words.js';
import { depthOf, foundKey, type Condition, type Description, type Group } from './selection.js';
import { fewestOf, fits, Namesakes } from './uniqueness.js';

/** How many relations a description may go through. A person gets lost in more. */
const MAX_RELATIONS = 2;
const MAX_FOR_A_ROW = 6;

export class Descriptions {
  readonly groups: Group[] = [];
  private readonly byRow = new Map<Row, Description[]>();
  private readonly byReading = new Map<Reading, Sighting[]>();
  private readonly namesakes: Namesakes;
  private readonly longest = new Map<string, number>();

  constructor(readonly catalog: Catalog) {
    for (const sighting of catalog.sightings) addTo(this.byReading, sighting.reading, sighting);
    for (const reading of catalog.readings)
      this.longest.set(
        reading.tool.name,
        Math.max(this.longest.get(reading.tool.name) ?? 0, longestPageOf([reading])),
      );
    this.namesakes = new Namesakes(catalog);

    const keyed = new Map<Row | undefined, Reading[]>();
    for (const reading of catalog.readings) {
      const keys = reading.inputs.filter(({ entity }) => entity !== undefined);
      if (keys.length === 0) this.addReading(reading);
      else if (keys.length === 1) addTo(keyed, this.rowFor(keys[0] as Input), reading);
    }
    this.addNaturalKeys();
    const rootGroups = this.groups.filter(({ of, conditions }) => !of && conditions.length === 0);
    for (let depth = 0; depth < MAX_RELATIONS; depth++) {
      for (const known of this.all.filter((each) => depthOf(each) === depth)) {
        if (known.sighting && known.step) this.addRelated(known, known.sighting, known.step);
        for (const reading of keyed.get(known.row) ?? []) this.addReading(reading, known);
      }
      if (depth === 0) for (const group of rootGroups) this.addChildren(group);
    }
  }

  get all(): Description[] {
    return [...this.byRow.values()].flat();
  }

  of(row: Row): Description[] {
    return this.byRow.get(row) ?? [];
  }

  /** The reads that take a described row's key and show that row itself, with the sighting that each gives. */
  detailsOf(description: Description): { sighting: Sighting; step: Step }[] {
    const isAbout = ({ reading, owner, isInList }: Sighting) =>
      !owner &&
      !isInList &&
      reading.inputs.length === 1 &&
      this.rowFor(reading.inputs[0] as Input) === description.row;
    return description.row.sightings
      .filter(isAbout)
      .map((sighting) => ({ sighting, step: stepsOf(sighting.reading, description)[0] as Step }));
  }

  private rowFor({ entity, value }: Input): Row | undefined {
    const known =
      this.catalog.entities.find((each) => each === entity) ??
      this.catalog.entities.find((each) => isAlike(each, entity ?? ''));
    return known === undefined ? undefined : this.catalog.find(known, value);
  }

  /** `owner` describes the row whose key the read takes. */
  private addReading(reading: Reading, owner?: Description): void {
    const steps = stepsOf(reading, owner);
    const stated = reading.inputs.filter(
      ({ entity, parameter }) => entity === undefined && choicesOf(parameter)?.length !== 1,
    );
    const filters = stated.map(({ parameter, value }) => ({ field: parameter.name, value: String(value) }));
    const top = (this.byReading.get(reading) ?? []).filter((each) => !each.owner);
    const isWhole = !hasMore(reading, this.longest.get(reading.tool.name));
    for (const members of listsIn(top)) {
      const [{ row, isInList }] = members;
      if (owner?.row === row && !isInList) this.addRelated(owner, members[0], steps[0] as Step);
      // A read of one row with no argument, such as "me", says nothing that a request could name.
      else if (isInList ? isWhole : filters.length > 0 || owner)
        this.addList({ entity: row.entity, filters, conditions: [], of: owner, members, steps });
    }
  }

  /** The rows that are nested in a described one, or that its fields refer to. */
  private addRelated(known: Description, sighting: Sighting, step: Step): void {
    const nested = (this.byReading.get(sighting.reading) ?? []).filter(({ owner }) => owner === sighting);
    const isNew = (row: Row) => row !== known.row && row !== known.of?.row;
    for (const members of listsIn(nested)) {
      const [first] = members;
      const selection = {
        entity: first.row.entity,
        relation: nounOf(first.relation ?? ''),
        filters: [],
        conditions: [],
        of: known,
      };
      if (!first.isInList) {
        if (isNew(first.row))
          this.add({ ...selection, row: first.row, key: foundKey(step, first), sighting: first, step });
      } else if (!mayBeCut(members.length, first.reading))
        this.addList({ ...selection, members, steps: first.reading.pages.map(() => step) });
    }
    for (const [field, value] of Object.entries(sighting.fields)) {
      const entity = field === sighting.keyName ? undefined : this.catalog.referredBy(field);
      const row = entity === undefined ? undefined : this.catalog.find(entity, value);
      if (!row || !isNew(row)) continue;
      const key = new Found(step, [...sighting.path, field], value);
      this.add({
        entity: row.entity,
        relation: spoken(field),
        filters: [],
        conditions: [],
        of: known,
        row,
        key,
      });
    }
  }

  /** Parts a whole list by the rows that it refers to, such as all pages by their space. */
  private addChildren(list: Group): void {
    const [first] = list.members as [Sighting];
    for (const field of Object.keys(first.fields)) {
      const entity = this.catalog.referredBy(field);
      // "The pages of a user" would not say whether that user made them or changed them.
      if (field === first.keyName || entity === undefined || nounOf(field) !== entity) continue;
      const byParent = new Map<Row | undefined, Sighting[]>();
      for (const member of list.members)
        addTo(byParent, this.catalog.find(entity, member.fields[field]), member);
      for (const [parent, members] of byParent) {
        const of = parent && this.of(parent).find((each) => depthOf(each) === 0);
        if (!of) continue;
        const after = of.step ? [of.step] : [];
        const steps = list.steps.map((step) => ({ ...step, after: [...after, ...(step.after ?? [])] }));
        if (members.length < list.members.length) this.addList({ ...list, of, members, steps });
      }
    }
  }

  private addList(list: Group): void {
    const byValue = new Map<string, Sighting[]>();
    const conditionsOf = ({ fields, keyName }: Sighting) =>
      Object.entries(fields).flatMap(([field, value]) =>
        field !== keyName && isTelling(field, value) ? { field, value } : [],
      );
    const textOf = ({ field, value }: Condition) => `${field} ${folded(value)}`;
    for (const member of list.members)
      for (const each of conditionsOf(member)) addTo(byValue, textOf(each), member);
    const fitting = (conditions: Condition[]) =>
      (conditions[0] ? (byValue.get(textOf(conditions[0])) ?? []) : list.members).filter((member) =>
        fits(member.fields, conditions),
      );
    const isSure = (conditions: Condition[], members: Sighting[]) =>
      !this.namesakes.hasRivals({ ...list, conditions, members });

    if (isSure([], list.members)) this.groups.push(list);
    for (const members of byValue.values()) {
      const conditions = conditionsOf(members[0] as Sighting).filter(
        (each) => byValue.get(textOf(each)) === members,
      );
      const isPart =
        members.length < list.members.length && (members.length > 1 || !isLabel(conditions[0]?.field ?? ''));
      // A reader can't know whether "ann lee" counts as "Ann Lee".
      const isUniform = members.every(({ fields }) =>
        conditions.every(({ field, value }) => fields[field] === value),
      );
      if (isPart && isUniform && isSure(conditions, members))
        this.groups.push({ ...list, conditions, members });
    }
    for (const sighting of list.members) {
      const { members: _, steps, ...selection } = list;
      const step = steps[sighting.page] as Step;
      const isScoped = list.filters.length > 0 || list.of !== undefined;
      const isEnough = (conditions: Condition[]) =>
        fitting(conditions).length === 1 && isSure(conditions, [sighting]);
      for (const conditions of fewestOf(conditionsOf(sighting), isScoped, isEnough))
        this.add({
          ...selection,
          conditions,
          row: sighting.row,
          key: foundKey(step, sighting),
          sighting,
          step,
        });
    }
  }

  /** A key such as `agent-1` needs no lookup. */
  private addNaturalKeys(): void {
    for (const row of this.catalog.entities.flatMap((entity) => this.catalog.rowsOf(entity)))
      if (isNaturalKey(row.key))
        this.add({ entity: row.entity, filters: [], conditions: [], row, key: row.key });
  }

  private add(description: Description): void {
    const { row, of, relation } = description;
    const known = this.of(row);
    if (depthOf(description) > MAX_RELATIONS || known.length >= MAX_FOR_A_ROW) return;
    const isDetour =
      relation !== undefined && known.some((each) => each.of === of && each.relation === relation);
    addTo(this.byRow, row, { ...description, isDetour });
  }
}

function listsIn(sightings: Sighting[]): [Sighting, ...Sighting[]][] {
  const byPlace = new Map<string, Sighting[]>();
  for (const sighting of sightings) addTo(byPlace, placeOf(sighting), sighting);
  return [...byPlace.values()] as [Sighting, ...Sighting[]][];
}

/** One step for each page. An agent gets to a page by way of those before it. */
function stepsOf({ tool, inputs, pages }: Reading, owner?: Description): Step[] {
  const path = inputs.find(({ entity }) => entity !== undefined)?.parameter.path;
  const steps: Step[] = [];
  for (const { args } of pages) {
    const withKey = owner && path ? (replacedAt(args, path, owner.key) as Fields) : args;
    steps.push({ tool: tool.name, args: withKey, isRead: true, after: steps.slice(-1) });
  }
  return steps;
}
