const CURL = "requestSnippetGenerator_curl_bash";

// A browser is known by its cookie, which curl has not: its line takes the key from $KEY.
const withKey = (write) => (request) => {
  const headers = request.get("headers").delete("X-CSRF-Token").delete("Authorization");
  return write(request.set("headers", headers)).replace(/^curl/, () => 'curl -H "Authorization: Bearer $KEY"');
};

SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#api",
  validatorUrl: null,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  requestSnippetsEnabled: true,
  requestSnippets: { languages: ["curl_bash"] },
  plugins: [{ afterLoad: ({ fn }) => (fn[CURL] = withKey(fn[CURL])) }],
  requestInterceptor(request) {
    request.headers["X-CSRF-Token"] = document.body.dataset.csrfToken;
    return request;
  },
});
