// Two ramps that run from light to dark, so that they read without colour vision: blue for scores, orange for faults.

const SCORE_RAMP = [[246, 249, 252], [203, 223, 240], [133, 179, 217], [52, 119, 180], [18, 66, 122]];
const FAULT_RAMP = [[255, 232, 201], [253, 200, 141], [248, 160, 84], [190, 72, 10], [128, 40, 6]];

function shade(ramp, share) {
  const place = Math.min(Math.max(share, 0), 1) * (ramp.length - 1);
  const step = Math.min(Math.floor(place), ramp.length - 2);
  const mixed = ramp[step].map((low, part) => Math.round(low + (ramp[step + 1][part] - low) * (place - step)));
  const [red, green, blue] = mixed.map((part) => (part / 255) ** 2.2);
  const dark = 0.2126 * red + 0.7152 * green + 0.0722 * blue < 0.22;
  return { background: `rgb(${mixed})`, color: dark ? "#fff" : "#10151c" };
}

const scoreShade = (value) => shade(SCORE_RAMP, value ** 2); // most scores lie in the upper half
const faultShade = (node) => shade(FAULT_RAMP, 1 - node.accuracy);

function rampSwatch(shadeOf, low, high) {
  const stops = Array.from({ length: 11 }, (_, step) => shadeOf(step / 10).background);
  return html("span", { class: "ramp" },
    low, html("i", { style: { background: `linear-gradient(to right, ${stops})` } }), high);
}

const faultRamp = () => rampSwatch((share) => faultShade({ accuracy: 1 - share }), "<1%", "100%");
