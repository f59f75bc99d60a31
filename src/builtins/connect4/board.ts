const ROWS = 6;
export const COLUMNS = 7;

export type Player = 1 | -1;

/** Rows from the top. A cell is 0, or the player who holds it. */
export type Board = number[][];

const DIRECTIONS = [
  [0, 1],
  [1, 0],
  [1, 1],
  [1, -1],
] as const;

export function emptyBoard(): Board {
  return Array.from({ length: ROWS }, () => Array<number>(COLUMNS).fill(0));
}

export function openColumns([top = []]: Board): number[] {
  return [...top.keys()].filter((column) => top[column] === 0);
}

function landingRow(board: Board, column: number): number {
  return board.findLastIndex((row) => row[column] === 0);
}

/** Whether a disc dropped into this open column would make four in a line. */
export function wins(board: Board, column: number, player: Player): boolean {
  const row = landingRow(board, column);
  const run = (down: number, right: number) => {
    let length = 0;
    while (board[row + down * (length + 1)]?.[column + right * (length + 1)] === player) length++;
    return length;
  };
  return DIRECTIONS.some(([down, right]) => 1 + run(down, right) + run(-down, -right) >= 4);
}

export function drop(board: Board, column: number, player: Player): void {
  (board[landingRow(board, column)] as number[])[column] = player;
}
