/**
 * Opens a trajectory in a console that `visit` or `signedIn` gave, and gives the visible text of its verdict: the
 * outcome, the reward and the lists. Each line is trimmed, and none is empty.
 */
export async function openVerdict(ui, id) {
  await ui.goTo(`#/trajectories/${id}`);
  await ui.sees(`Trajectory ${id.slice(-8)}`);
  await ui.labelled('Verdict').waitFor();
  return linesOf(ui.labelled('Outcome'));
}

/** The mark of each row on the diff's page, or null for a row that has none. */
export const diffMarks = (ui) =>
  ui.page
    .locator('.diff')
    .evaluateAll((rows) => rows.map((row) => row.querySelector('.mark')?.textContent ?? null));

/** A part's visible text, without the blank lines that paragraphs add. */
export const linesOf = async (locator) => (await locator.innerText()).trim().replace(/\s*\n\s*/g, '\n');
