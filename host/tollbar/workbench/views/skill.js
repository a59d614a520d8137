// A skill and its files.

import { get, getBlob, path } from "../api.js";
import { drawer } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { markdown } from "../parts/markdown.js";
import { download, plainText } from "../parts/output.js";
import { region } from "../parts/states.js";
import { decoded } from "../routes.js";

export function skill({ name }) {
  return region(async () => {
    const { files } = await get(path`v1/skills/${name}`);
    const opener = (file, label) => {
      const onclick = () =>
        drawer(
          file,
          region(() => content(file)),
        );
      return h("button.link", { onclick }, label);
    };

    /** A link's target starts from the folder of the file that holds it. */
    function linksOf(file) {
      const base = `https://skill/${file.split("/").map(encodeURIComponent).join("/")}`;
      return (target, label) => {
        const url = URL.canParse(target, base) && new URL(target, base);
        const found = url.host === "skill" && decoded(url.pathname.slice(1));
        return found !== file && files.includes(found) ? opener(found, label) : null;
      };
    }

    async function content(file) {
      const place = path`v1/skills/${name}/${file}`;
      if (/\.md$/i.test(file)) {
        try {
          return markdown(await get(place, { parsed: true }), linksOf(file));
        } catch (error) {
          if (error.kind !== "TooLarge") throw error;
        }
      }
      const blob = await getBlob(place);
      const text = await blob.text();
      return /[\0\uFFFD]/.test(text) ? download(blob, file.split("/").at(-1)) : plainText(text);
    }

    const others = files.filter((file) => file !== "SKILL.md");
    const items = others.map((file) => h("li.mono", opener(file, file)));
    return [
      h(".ruled", await content("SKILL.md")),
      others.length > 0 && h(".stack.tight.ruled", h("h3", "Files"), h("ul.files", items)),
    ];
  });
}
