const [LEFT, WIDTH, ROW] = [270, 400, 26];
const COLOURS = { 'openenv-nest': '#2563eb', 'bare ws': '#6b7280', 'bare http': '#6b7280' };

/** Server CPU for each row as a dot on a logarithmic axis from 10 µs to 10 ms, as SVG. */
export function chart(rows) {
  const x = (us) => Math.round(LEFT + (Math.log10(us / 10) / 3) * WIDTH);
  const height = rows.length * ROW + 64;
  const grid = Object.entries({ 10: '10 µs', 100: '100 µs', 1000: '1 ms', 10000: '10 ms' }).map(
    ([us, label]) =>
      `<path d="M${x(us)} 34V${height - 24}" stroke="#e5e7eb"/><text x="${x(us)}" y="${height - 8}" text-anchor="middle">${label}</text>`,
  );
  const dots = rows.map(({ work, server, cpuUs }, index) => {
    const y = 48 + index * ROW;
    return [
      `<text x="${LEFT - 24}" y="${y + 4}" text-anchor="end">${work}: ${server}</text>`,
      `<circle cx="${x(cpuUs)}" cy="${y}" r="6" fill="${COLOURS[server.split(',')[0]] ?? '#d97706'}"/>`,
      `<text x="${x(cpuUs) + 11}" y="${y + 4}">${Math.round(cpuUs)} µs</text>`,
    ].join('');
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${LEFT + WIDTH + 50} ${height}" font-family="sans-serif" font-size="12" fill="#111827">`,
    '<rect width="100%" height="100%" fill="#fff"/><text x="12" y="20" font-weight="bold">Server CPU for one call (logarithmic; less is better)</text>',
    ...grid,
    ...dots,
    '</svg>\n',
  ].join('\n');
}
