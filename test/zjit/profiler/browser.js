// browser.js CHROMIUM URL SCRIPT: prints as JSON what SCRIPT, the body of an async function of `page`, returns.
const { chromium } = require("playwright-core");

const [executablePath, url, script] = process.argv.slice(2);
const AsyncFunction = (async () => {}).constructor;

(async () => {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, offline: true });
    page.setDefaultTimeout(90_000);
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (request) => request.url().startsWith("file:") || problems.push(request.url()));
    await page.goto(url);
    console.log(JSON.stringify(await new AsyncFunction("page", script)(page)));
    if (problems.length) throw new Error(problems.join("\n"));
  } finally {
    await browser.close();
  }
})();
