// Numbers and names as people read them.

const NOTHING = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export const count = (number) => (number == null ? NOTHING : whole.format(number));
export const brief = (number) => (number < 1000 ? count(number) : short.format(number));
export const percent = (share, digits = 0) => (share == null ? NOTHING : `${(100 * share).toFixed(digits)}%`);
export const several = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const nameOf = (contact) => contact.name ?? `#${contact.number}`;

export function measure(number) {
  const size = Math.abs(number);
  return size >= 1e6 || (size > 0 && size < 1e-3) ? number.toExponential(1) : precise.format(number);
}
